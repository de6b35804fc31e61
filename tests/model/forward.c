#include "tests/model/forward.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/registry.h"

struct sequence {
    struct model *model;
    size_t length;
    size_t chunk;
    size_t slot_count;

    struct pass_row *rows;
    block_id *blocks;
    uint32_t *all;
    const token_id *named;
    struct pass passes[PASS_SLOTS];
    struct state_run run; /* a device has none */
};

static void submit(struct sequence *sequence, size_t number)
{
    size_t first = number * sequence->chunk;
    size_t count = size_min(sequence->chunk, sequence->length - first);
    size_t slot = number % sequence->slot_count;

    /* Every other pass moves the state to the other of two. */
    sequence->run = (struct state_run){
        .row_count = (uint32_t)count,
        .from = number == 0 ? NO_BLOCK : sequence->run.to,
        .to = (block_id)(number / 2 % 2),
    };
    sequence->passes[slot] = (struct pass){
        .slot = slot,
        .rows = sequence->rows + first,
        .row_count = count,
        .blocks = sequence->blocks,
        .group_count = model_shape(sequence->model)->cache.group_count,
        .block_count = size_divide_up(sequence->length, KV_BLOCK_TOKENS),
        .state_runs = &sequence->run,
        .state_run_count = 1,
        .outputs = sequence->all,
        .output_count = count,
        .scored = sequence->all,
        .scored_count = count,
        .named = sequence->named,
    };
    model_submit(sequence->model, &sequence->passes[slot]);
}

static bool collect(struct sequence *sequence, size_t number, struct forward_result *out,
                    struct error *error)
{
    const struct pass *pass = &sequence->passes[number % sequence->slot_count];
    struct model_outputs outputs;
    if (!model_await(sequence->model, pass->slot, &outputs, error)) {
        return false;
    }

    for (size_t row = 0; row < pass->row_count; row++) {
        const float *logits = outputs.logits != NULL
                                  ? outputs.logits + row * outputs.logits_stride
                                  : model_read_row(sequence->model, pass->slot, row, error);
        if (logits == NULL) {
            return false;
        }

        size_t position = pass->rows[row].position;
        memcpy(out->logits + position * out->shape.vocabulary_size, logits,
               out->shape.vocabulary_size * sizeof(float));
        memcpy(out->hidden + position * out->shape.hidden_size,
               outputs.hidden + row * outputs.hidden_stride,
               out->shape.hidden_size * sizeof(float));
    }
    return true;
}

static bool run_passes(struct model *model, const struct forward_options *options,
                       const struct token_list *tokens, struct forward_result *out,
                       struct error *error)
{
    size_t block_count = size_divide_up(tokens->count, KV_BLOCK_TOKENS);
    size_t group_count = model_shape(model)->cache.group_count;
    size_t short_length = model_shape(model)->short_length;
    bool is_device = backend_find(options->backend, options->precision, error)->is_device;
    struct sequence sequence = {
        .model = model,
        .length = tokens->count,
        .chunk = options->chunk,
        .slot_count = is_device ? PASS_SLOTS : 1,
        .rows = memory_allocate(tokens->count, sizeof *sequence.rows),
        .blocks = memory_allocate(group_count * block_count, sizeof *sequence.blocks),
        .all = memory_allocate(tokens->count, sizeof *sequence.all),
        .named = tokens->ids,
    };
    for (uint32_t i = 0; i < tokens->count; i++) {
        sequence.rows[i] = (struct pass_row){.token = tokens->ids[i], .position = i};
        sequence.rows[i].is_long = short_length > 0 && tokens->count > short_length;
        sequence.all[i] = i;
    }

    /* Backwards, so that a position's block is not its own number. */
    for (size_t i = 0; i < group_count * block_count; i++) {
        sequence.blocks[i] = (block_id)(block_count - 1 - i % block_count);
    }

    bool ok = true;
    for (size_t group = 0; ok && group < group_count; group++) {
        ok = model_open_cache(model, group, block_count, error);
    }
    if (ok && cache_shape_state_bytes(&model_shape(model)->cache) > 0) {
        ok = model_open_cache(model, CACHE_STATE_GROUP, 2, error);
    }

    size_t pass_count = size_divide_up(tokens->count, options->chunk);
    size_t submitted = 0;
    for (size_t number = 0; ok && number < pass_count; number++) {
        while (submitted < size_min(number + sequence.slot_count, pass_count)) {
            submit(&sequence, submitted++);
        }
        ok = collect(&sequence, number, out, error);
    }

    free(sequence.all);
    free(sequence.blocks);
    free(sequence.rows);
    return ok;
}

bool forward_run(const char *name, const struct forward_options *options,
                 const struct token_list *tokens, struct forward_result *out, struct error *error)
{
    *out = (struct forward_result){0};
    struct checkpoint *checkpoint = checkpoint_open(name, NULL, error);
    if (checkpoint == NULL) {
        return false;
    }

    struct model_options loading = {
        .backend = options->backend,
        .precision = options->precision,
        .host = {.isa = options->isa, .threads = thread_pool_create(options->threads, error)},
        .max_rows = options->chunk,
        .max_outputs = options->chunk,
    };
    struct model *model = model_load(checkpoint, &loading, error);
    if (model != NULL) {
        out->shape = *model_shape(model);
        out->logits = memory_allocate(tokens->count * out->shape.vocabulary_size, sizeof(float));
        out->hidden = memory_allocate(tokens->count * out->shape.hidden_size, sizeof(float));
    }
    bool ok = model != NULL && run_passes(model, options, tokens, out, error);

    model_destroy(model);
    thread_pool_destroy(loading.host.threads);
    checkpoint_close(checkpoint);
    return ok;
}

void forward_result_free(struct forward_result *result)
{
    free(result->logits);
    free(result->hidden);
}
