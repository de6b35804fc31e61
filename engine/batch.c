#include "engine/batch.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/number_map.h"
#include "engine/lane_reuse.h"
#include "engine/options.h"

struct batch {
    size_t slot;
    size_t max_rows;
    size_t max_outputs;
    unsigned disabled_sharing;

    size_t row_count;
    size_t output_count;
    struct lane_span *spans; /* [max_rows] */
    size_t span_count;
    struct span_step *steps; /* [max_rows] */
    size_t step_count;
    struct number_map served; /* positions in `spans`, from 1, by the low half of their `request` */

    struct layout layout;
};

struct batch *batch_create(size_t slot, size_t max_rows, size_t max_outputs,
                           unsigned disabled_sharing)
{
    struct batch *batch = memory_allocate(1, sizeof *batch);
    batch->slot = slot;
    batch->max_rows = max_rows;
    batch->max_outputs = max_outputs;
    batch->disabled_sharing = disabled_sharing;
    batch->spans = memory_allocate(max_rows, sizeof *batch->spans);
    batch->steps = memory_allocate(max_rows, sizeof *batch->steps);
    layout_init(&batch->layout, max_rows, max_outputs);
    return batch;
}

void batch_destroy(struct batch *batch)
{
    if (batch == NULL) {
        return;
    }

    layout_free(&batch->layout);
    number_map_free(&batch->served);
    free(batch->steps);
    free(batch->spans);
    free(batch);
}

void batch_clear(struct batch *batch)
{
    for (size_t i = 0; i < batch->span_count; i++) {
        number_map_set(&batch->served, batch->spans[i].request.low, 0);
    }
    batch->row_count = 0;
    batch->output_count = 0;
    batch->span_count = 0;
    batch->step_count = 0;
}

bool batch_is_empty(const struct batch *batch)
{
    return batch->row_count == 0;
}

static bool shares(const struct batch *batch, enum sharing kind)
{
    return (batch->disabled_sharing & kind) == 0;
}

static size_t row_room(const struct batch *batch)
{
    return batch->max_rows - batch->row_count;
}

bool batch_is_full(const struct batch *batch)
{
    return row_room(batch) == 0;
}

size_t batch_output_room(const struct batch *batch)
{
    return size_min(row_room(batch), batch->max_outputs - batch->output_count);
}

/* Lanes with the same tokens that want the same outputs are duplicates. Recurrent ones must have
 * the same mark too, since they take the same states. */
static struct hash hash_request(struct cached_lane *cached)
{
    size_t mark = cached_lane_is_recurrent(cached) ? cached->lane.mark : 0;
    size_t wanted[] = {cached->lane.wanted_logits, cached->lane.wanted_hidden, mark};
    return hash_chain(cached_lane_hash(cached), wanted, sizeof wanted);
}

static const struct cached_lane *find_duplicate_lane(const struct batch *batch,
                                                     struct cached_lane *cached)
{
    struct hash request = hash_request(cached);
    uint64_t position = number_map_get(&batch->served, request.low);
    bool is_found = position > 0 && hash_equal(batch->spans[position - 1].request, request);
    return is_found ? batch->spans[position - 1].cached : NULL;
}

/* Returns how far the lane may skip after that. */
static size_t rejoin_forks(const struct batch *batch, struct cached_lane *const *lanes,
                           size_t count, size_t index)
{
    struct cached_lane *cached = lanes[index];
    size_t end = cached_lane_first_wanted(cached);
    if (!shares(batch, SHARING_FORKS) ||
        cached->computed / KV_BLOCK_TOKENS == end / KV_BLOCK_TOKENS) {
        return end;
    }

    for (size_t i = 0; i < index; i++) {
        lane_reuse_borrow(cached, lanes[i], end);
    }

    size_t parting = SIZE_MAX;
    for (size_t i = index + 1; i < count; i++) {
        parting = size_min(parting, lane_reuse_limit(cached, lanes[i]));
    }
    cached->snapshot_blocks[SNAPSHOT_FOR_FORKS] = parting <= end ? parting / KV_BLOCK_TOKENS : 0;
    return size_min(end, parting);
}

size_t batch_find_shared(const struct batch *batch, struct cached_lane *const *lanes, size_t count,
                         size_t index)
{
    struct cached_lane *cached = lanes[index];
    assert(cached->computed <= cached_lane_first_wanted(cached));
    cached_lane_follow_length(cached);
    size_t end = rejoin_forks(batch, lanes, count, index);

    size_t before = cached->computed;
    const struct cached_lane *duplicate =
        shares(batch, SHARING_DUPLICATE_LANES) ? find_duplicate_lane(batch, cached) : NULL;
    if (duplicate != NULL) {
        cached_lane_share(cached, duplicate);
        cached->served_by = duplicate->served_by;
    } else if (shares(batch, SHARING_PREFIXES)) {
        lane_reuse_find(cached, end);
    }
    return cached->computed - before;
}

bool batch_reserve(const struct batch *batch, struct cached_lane *cached)
{
    return cached_lane_reserve(cached, row_room(batch));
}

static void add_steps(struct batch *batch, struct cached_lane *cached, const struct lane_span *span)
{
    size_t begin = span->begin;
    while (begin < span->end) {
        struct state_step step = cached_lane_advance_state(cached, shares(batch, SHARING_PREFIXES));
        batch->steps[batch->step_count++] = (struct span_step){span, begin, step};
        begin = step.end;
    }
}

static struct lane_span *add_span(struct batch *batch, struct cached_lane *cached, size_t end)
{
    struct lane_span *span = &batch->spans[batch->span_count++];
    *span = (struct lane_span){.cached = cached, .begin = cached->computed, .end = end};
    batch->row_count += end - cached->computed;
    cached_lane_advance(cached, end, shares(batch, SHARING_PREFIXES));
    lane_reuse_note_advance(cached, span->begin);
    if (cached_lane_is_recurrent(cached)) {
        add_steps(batch, cached, span);
    }
    return span;
}

void batch_add_prefix(struct batch *batch, struct cached_lane *cached)
{
    size_t end = size_min(cached_lane_first_wanted(cached), cached->computed + row_room(batch));
    if (cached->computed < end) {
        add_span(batch, cached, end);
    }
}

bool batch_has_prefix(const struct cached_lane *cached)
{
    return cached->computed == cached_lane_first_wanted(cached);
}

void batch_serve(struct batch *batch, struct cached_lane *cached)
{
    size_t wanted = cached_lane_wanted(cached);
    assert(batch_has_prefix(cached) && wanted <= batch_output_room(batch));

    struct lane_span *span = add_span(batch, cached, cached->lane.tokens.count);
    span->is_wanted = true;
    cached->served_by = span;
    batch->output_count += wanted;

    span->request = hash_request(cached);
    number_map_set(&batch->served, span->request.low, batch->span_count);
}

const struct layout *batch_lay_out(struct batch *batch)
{
    layout_fill(&batch->layout, batch->slot, batch->spans, batch->span_count,
                shares(batch, SHARING_READS));
    layout_add_steps(&batch->layout, batch->steps, batch->step_count);
    return &batch->layout;
}
