#include "tests/model/forward.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

static void keep_rows(float *to, const float *from, size_t stride, size_t rows, size_t width)
{
    for (size_t row = 0; row < rows; row++) {
        memcpy(to + row * width, from + row * stride, width * sizeof *to);
    }
}

static bool run_passes(struct model *model, size_t chunk, const struct token_list *tokens,
                       struct forward_result *out, struct error *error)
{
    size_t block_count = size_divide_up(tokens->count, KV_BLOCK_TOKENS);
    struct pass_row *rows = memory_allocate(tokens->count, sizeof *rows);
    block_id *blocks = memory_allocate(block_count, sizeof *blocks);
    uint32_t *all = memory_allocate(tokens->count, sizeof *all);

    for (uint32_t i = 0; i < tokens->count; i++) {
        rows[i] = (struct pass_row){.token = tokens->ids[i], .position = i};
        /* Backwards, so that a position's block is not its own number. */
        blocks[i / KV_BLOCK_TOKENS] = (block_id)(block_count - 1 - i / KV_BLOCK_TOKENS);
        all[i] = i;
    }

    bool ok = model_open_cache(model, block_count, error);
    for (size_t first = 0; ok && first < tokens->count; first += chunk) {
        size_t count = size_min(chunk, tokens->count - first);
        struct pass pass = {
            .rows = rows + first,
            .row_count = count,
            .blocks = blocks,
            .block_count = block_count,
            .outputs = all,
            .output_count = count,
            .scored = all,
            .scored_count = count,
        };
        struct model_outputs outputs;
        model_submit(model, &pass);
        ok = model_await(model, pass.slot, &outputs, error);

        size_t width = out->shape.vocabulary_size;
        keep_rows(out->logits + first * width, outputs.logits, outputs.logits_stride, count, width);
        width = out->shape.hidden_size;
        keep_rows(out->hidden + first * width, outputs.hidden, outputs.hidden_stride, count, width);
    }

    free(all);
    free(blocks);
    free(rows);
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
        .precision = "f32",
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
    bool ok = model != NULL && run_passes(model, options->chunk, tokens, out, error);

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
