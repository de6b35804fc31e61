#include "tests/tools/deferred/queue.h"

#include <string.h>

#include "base/memory.h"

void queue_push(struct backend *backend, struct call call)
{
    struct queue *queue = (struct queue *)backend;
    queue->calls = memory_grow(queue->calls, &queue->capacity, queue->count + 1, sizeof call);
    queue->calls[queue->count++] = call;
}

static void copy_block(struct backend *backend, size_t group, block_id from, block_id to,
                       size_t token_count)
{
    queue_push(backend, (struct call){CALL_COPY_BLOCK, .group = group, .from = from, .to = to,
                                      .token_count = token_count});
}

static void embed(struct backend *backend, const struct embedding *embedding,
                  struct activations *out)
{
    queue_push(backend, (struct call){CALL_EMBED, .out = out, .embedding = *embedding});
}

static void rope_table(struct backend *backend, const struct rotary *rotary,
                       struct activations *out)
{
    queue_push(backend, (struct call){CALL_ROPE_TABLE, .out = out, .rotary = *rotary});
}

static void normalise(struct backend *backend, const struct norm *norm, enum epilogue epilogue,
                      const struct activations *in, struct activations *out)
{
    queue_push(backend, (struct call){CALL_NORMALISE, epilogue, in, out, .norm = *norm});
}

static void multiply(struct backend *backend, const struct linear *linear, enum epilogue epilogue,
                     const struct activations *in, struct activations *out)
{
    queue_push(backend, (struct call){CALL_LINEAR, epilogue, in, out, .linear = *linear});
}

static void multiply_gated(struct backend *backend, const struct gated_linear *linear,
                           const struct activations *in, struct activations *out)
{
    queue_push(backend,
               (struct call){CALL_GATED_LINEAR, .in = in, .out = out, .gated_linear = *linear});
}

static void attend(struct backend *backend, const struct attention *attention,
                   struct activations *qkv, struct activations *out)
{
    queue_push(backend,
               (struct call){CALL_ATTEND, .out = out, .attention = *attention, .qkv = qkv});
}

static void select_rows(struct backend *backend, enum row_selection selection,
                        const struct activations *in, struct activations *out)
{
    queue_push(backend, (struct call){CALL_SELECT, .in = in, .out = out, .selection = selection});
}

void queue_offer(struct backend_operations *operations)
{
    operations->copy_block = copy_block;
    operations->embed = embed;
    operations->rope_table = rope_table;
    operations->normalise = normalise;
    operations->linear = multiply;
    operations->gated_linear = multiply_gated;
    operations->attend = attend;
    operations->select = select_rows;
}

static void run(const struct call *call, struct backend *on)
{
    const struct backend_operations *operations = on->operations;
    switch (call->kind) {
    case CALL_COPY_BLOCK:
        operations->copy_block(on, call->group, call->from, call->to, call->token_count);
        break;
    case CALL_BEGIN:
        operations->begin(on, call->pass);
        break;
    case CALL_EMBED:
        operations->embed(on, &call->embedding, call->out);
        break;
    case CALL_ROPE_TABLE:
        operations->rope_table(on, &call->rotary, call->out);
        break;
    case CALL_NORMALISE:
        operations->normalise(on, &call->norm, call->epilogue, call->in, call->out);
        break;
    case CALL_LINEAR:
        operations->linear(on, &call->linear, call->epilogue, call->in, call->out);
        break;
    case CALL_GATED_LINEAR:
        operations->gated_linear(on, &call->gated_linear, call->in, call->out);
        break;
    case CALL_ATTEND:
        operations->attend(on, &call->attention, call->qkv, call->out);
        break;
    case CALL_SELECT:
        operations->select(on, call->selection, call->in, call->out);
        break;
    case CALL_READ:
        memcpy(call->copy, operations->read(on, call->in),
               call->in->rows * call->in->stride * sizeof(float));
        break;
    }
}

void queue_run(struct queue *queue, size_t count, struct backend *on)
{
    for (size_t i = 0; i < count; i++) {
        run(&queue->calls[i], on);
    }
    queue->count -= count;
    memmove(queue->calls, queue->calls + count, queue->count * sizeof *queue->calls);
}
