#include "worker/engine/batch.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

struct served_lane {
    struct hash tokens;
    const struct cached_lane *cached;
};

struct batch {
    size_t max_rows;
    size_t max_outputs;
    bool share;

    /* `pass` has the counts. */
    struct pass pass;
    struct pass_row *rows;
    uint32_t *outputs;
    uint32_t *scored;
    block_id *blocks;
    size_t block_capacity;

    struct served_lane *served; /* [max_outputs] */
    size_t served_count;
};

struct batch *batch_create(size_t max_rows, size_t max_outputs, bool share)
{
    struct batch *batch = memory_allocate(1, sizeof *batch);
    batch->max_rows = max_rows;
    batch->max_outputs = max_outputs;
    batch->share = share;
    batch->rows = memory_allocate(max_rows, sizeof *batch->rows);
    batch->outputs = memory_allocate(max_outputs, sizeof *batch->outputs);
    batch->scored = memory_allocate(max_outputs, sizeof *batch->scored);
    batch->served = memory_allocate(max_outputs, sizeof *batch->served);
    return batch;
}

void batch_destroy(struct batch *batch)
{
    if (batch == NULL) {
        return;
    }

    free(batch->served);
    free(batch->blocks);
    free(batch->scored);
    free(batch->outputs);
    free(batch->rows);
    free(batch);
}

void batch_clear(struct batch *batch)
{
    batch->pass = (struct pass){0};
    batch->served_count = 0;
}

size_t batch_row_room(const struct batch *batch)
{
    return batch->max_rows - batch->pass.row_count;
}

size_t batch_output_room(const struct batch *batch)
{
    return size_min(batch_row_room(batch), batch->max_outputs - batch->pass.output_count);
}

static size_t first_wanted(const struct cached_lane *cached)
{
    size_t wanted = cached_lane_wanted(cached);
    assert(wanted > 0 && wanted <= cached->lane.tokens.count);
    return cached->lane.tokens.count - wanted;
}

static const struct cached_lane *find_twin(const struct batch *batch, struct cached_lane *cached)
{
    struct hash tokens = cached_lane_hash(cached);
    for (size_t i = 0; i < batch->served_count; i++) {
        const struct cached_lane *other = batch->served[i].cached;
        if (hash_equal(batch->served[i].tokens, tokens) &&
            other->lane.wanted_logits == cached->lane.wanted_logits &&
            other->lane.wanted_hidden == cached->lane.wanted_hidden) {
            return other;
        }
    }
    return NULL;
}

size_t batch_find_shared(const struct batch *batch, struct cached_lane *cached)
{
    /* Outputs are not cached, so a wanted position is computed even if it has been before. */
    if (cached->computed > first_wanted(cached)) {
        cached_lane_forget(cached, first_wanted(cached));
    }
    if (!batch->share) {
        return 0;
    }

    size_t before = cached->computed;
    const struct cached_lane *twin = find_twin(batch, cached);
    if (twin != NULL) {
        cached_lane_share(cached, twin);
        cached->is_served = true;
        cached->first_logits_row = twin->first_logits_row;
        cached->first_hidden_row = twin->first_hidden_row;
    } else {
        cached_lane_reuse(cached, first_wanted(cached));
    }
    return cached->computed - before;
}

static void add_rows(struct batch *batch, struct cached_lane *cached, size_t end)
{
    struct pass *pass = &batch->pass;
    size_t table = pass->block_count;
    size_t table_size = size_divide_up(end, KV_BLOCK_TOKENS);

    pass->block_count += table_size;
    batch->blocks = memory_grow(batch->blocks, &batch->block_capacity, pass->block_count,
                                sizeof *batch->blocks);
    memcpy(batch->blocks + table, cached->blocks, table_size * sizeof *batch->blocks);

    for (size_t position = cached->computed; position < end; position++) {
        batch->rows[pass->row_count++] = (struct pass_row){
            .token = cached->lane.tokens.ids[position],
            .position = (uint32_t)position,
            .table = (uint32_t)table,
        };
    }
    cached_lane_advance(cached, end, batch->share);
}

void batch_add_prefix(struct batch *batch, struct cached_lane *cached)
{
    size_t end = size_min(first_wanted(cached), cached->computed + batch_row_room(batch));
    if (cached->computed < end) {
        add_rows(batch, cached, end);
    }
}

bool batch_has_prefix(const struct cached_lane *cached)
{
    return cached->computed == first_wanted(cached);
}

void batch_serve(struct batch *batch, struct cached_lane *cached)
{
    struct pass *pass = &batch->pass;
    size_t wanted = cached_lane_wanted(cached);
    assert(batch_has_prefix(cached) && wanted <= batch_output_room(batch));

    add_rows(batch, cached, cached->lane.tokens.count);
    for (size_t from_end = wanted; from_end > 0; from_end--) {
        if (from_end <= cached->lane.wanted_logits) {
            batch->scored[pass->scored_count++] = (uint32_t)pass->output_count;
        }
        batch->outputs[pass->output_count++] = (uint32_t)(pass->row_count - from_end);
    }

    cached->is_served = true;
    cached->first_logits_row = pass->scored_count - cached->lane.wanted_logits;
    cached->first_hidden_row = pass->output_count - cached->lane.wanted_hidden;
    batch->served[batch->served_count++] = (struct served_lane){cached_lane_hash(cached), cached};
}

const struct pass *batch_pass(struct batch *batch)
{
    batch->pass.rows = batch->rows;
    batch->pass.blocks = batch->blocks;
    batch->pass.outputs = batch->outputs;
    batch->pass.scored = batch->scored;
    return &batch->pass;
}

void batch_deliver(const struct model_outputs *outputs, struct cached_lane *cached)
{
    assert(cached->is_served);
    struct lane *lane = &cached->lane;

    lane->logits = outputs->logits + cached->first_logits_row * outputs->logits_stride;
    lane->logits_stride = outputs->logits_stride;
    lane->hidden = outputs->hidden + cached->first_hidden_row * outputs->hidden_stride;
    lane->hidden_stride = outputs->hidden_stride;
    lane->wanted_logits = 0;
    lane->wanted_hidden = 0;
}
