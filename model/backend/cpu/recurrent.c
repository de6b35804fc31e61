/* A layer's state is cut into pieces: heads, or bands of channels. A task takes one piece through
 * one chain of runs, so the piece stays in the processor's cache from the first row to the last.
 * Rows are computed one by one, also in a prompt, so no bit depends on where a run ends. */
#include "model/backend/cpu/recurrent.h"

#include <string.h>

#include "model/backend/cpu/state_store.h"

enum {
    BAND_CHANNELS = 512
};

struct layer {
    const struct cpu_backend *cpu;
    const struct activations *in;
    const struct activations *out;

    /* One of these. */
    const struct convolution *convolution;
    const struct delta_rule *rule;

    /* In floats. The last piece may be smaller. */
    size_t state_offset;
    size_t state_size;
    size_t piece_size;
};

static size_t count_pieces(const struct layer *layer)
{
    return size_divide_up(layer->state_size, layer->piece_size);
}

static struct recurrence prepare_run(const struct layer *layer, const struct state_run *run,
                                     size_t piece)
{
    const struct state_store *store = layer->cpu->states;
    size_t start = piece * layer->piece_size;
    size_t offset = layer->state_offset + start;

    float *to = state_store_floats(store, run->to) + offset;
    if (run->from == NO_BLOCK) {
        memset(to, 0, size_min(layer->piece_size, layer->state_size - start) * sizeof *to);
    }
    return (struct recurrence){
        .in = layer->in->data + run->first_row * layer->in->stride,
        .in_stride = layer->in->stride,
        .out = layer->out->data + run->first_row * layer->out->stride,
        .out_stride = layer->out->stride,
        .rows = run->row_count,
        .from = run->from == NO_BLOCK ? to : state_store_floats(store, run->from) + offset,
        .to = to,
    };
}

static void compute_piece(void *context, size_t task, size_t thread)
{
    (void)thread;
    const struct layer *layer = context;
    const struct cpu_backend *cpu = layer->cpu;
    size_t piece = task % count_pieces(layer);
    size_t first_run = cpu->states->chains[task / count_pieces(layer)].first;

    for (size_t run = first_run; run < cpu->pass->state_run_count;
         run = cpu->states->links[run].next) {
        struct recurrence rows = prepare_run(layer, &cpu->pass->state_runs[run], piece);
        if (layer->rule != NULL) {
            cpu->kernels->delta_rule(layer->rule, &rows, piece);
        } else {
            size_t first = piece * BAND_CHANNELS;
            size_t count = size_min(BAND_CHANNELS, layer->convolution->channels - first);
            cpu->kernels->convolve(layer->convolution, &rows, first, count);
        }
    }
}

static void compute_layer(struct layer layer)
{
    size_t task_count = layer.cpu->states->chain_count * count_pieces(&layer);
    thread_pool_run(layer.cpu->threads, task_count, compute_piece, &layer);
}

void cpu_convolve(struct backend *backend, const struct convolution *convolution,
                  const struct activations *in, struct activations *out)
{
    out->rows = in->rows;
    compute_layer((struct layer){
        .cpu = cpu_of(backend),
        .in = in,
        .out = out,
        .convolution = convolution,
        .state_offset = convolution->state_offset,
        .state_size = convolution_state_floats(convolution),
        .piece_size = (convolution->taps - 1) * BAND_CHANNELS,
    });
}

void cpu_delta_rule(struct backend *backend, const struct delta_rule *rule,
                    const struct activations *in, struct activations *out)
{
    out->rows = in->rows;
    compute_layer((struct layer){
        .cpu = cpu_of(backend),
        .in = in,
        .out = out,
        .rule = rule,
        .state_offset = rule->state_offset,
        .state_size = rule->value_heads * delta_rule_head_floats(rule),
        .piece_size = delta_rule_head_floats(rule),
    });
}
