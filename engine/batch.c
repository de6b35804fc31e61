#include "engine/batch.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "engine/engine.h"

struct served_lane {
    struct hash tokens;
    const struct cached_lane *cached;
    const struct served_lane *next_in_bucket;
};

struct batch {
    size_t slot;
    size_t max_rows;
    size_t max_outputs;
    unsigned disabled_sharing;

    size_t row_count;
    size_t output_count;
    struct span *spans; /* [max_rows] */
    size_t span_count;
    struct served_lane *served; /* [max_outputs] */
    size_t served_count;
    const struct served_lane **buckets; /* [max_outputs], to find those by their tokens */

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
    batch->served = memory_allocate(max_outputs, sizeof *batch->served);
    batch->buckets = memory_allocate(max_outputs, sizeof(struct served_lane *));
    layout_init(&batch->layout, max_rows, max_outputs);
    return batch;
}

void batch_destroy(struct batch *batch)
{
    if (batch == NULL) {
        return;
    }

    layout_free(&batch->layout);
    free(batch->buckets);
    free(batch->served);
    free(batch->spans);
    free(batch);
}

static const struct served_lane **bucket_of(const struct batch *batch, struct hash tokens)
{
    return &batch->buckets[tokens.low % batch->max_outputs];
}

void batch_clear(struct batch *batch)
{
    for (size_t i = 0; i < batch->served_count; i++) {
        *bucket_of(batch, batch->served[i].tokens) = NULL;
    }
    batch->row_count = 0;
    batch->output_count = 0;
    batch->span_count = 0;
    batch->served_count = 0;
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

static size_t first_wanted(const struct cached_lane *cached)
{
    size_t wanted = cached_lane_wanted(cached);
    assert(wanted > 0 && wanted <= cached->lane.tokens.count);
    return cached->lane.tokens.count - wanted;
}

static const struct cached_lane *find_twin(const struct batch *batch, struct cached_lane *cached)
{
    struct hash tokens = cached_lane_hash(cached);
    const struct served_lane *served = *bucket_of(batch, tokens);
    for (; served != NULL; served = served->next_in_bucket) {
        const struct cached_lane *other = served->cached;
        if (hash_equal(served->tokens, tokens) &&
            other->lane.wanted_logits == cached->lane.wanted_logits &&
            other->lane.wanted_hidden == cached->lane.wanted_hidden) {
            return other;
        }
    }
    return NULL;
}

void batch_rejoin(const struct batch *batch, struct cached_lane *cached,
                  struct cached_lane *const *siblings, size_t count)
{
    size_t end = first_wanted(cached);
    if (!shares(batch, SHARING_FORKS) || cached->computed >= end) {
        return;
    }

    for (size_t i = 0; i < count; i++) {
        cached_lane_borrow(cached, siblings[i], end);
    }
}

size_t batch_find_shared(const struct batch *batch, struct cached_lane *cached)
{
    /* Outputs are not cached, so a wanted position is computed even if it has been before. */
    if (cached->computed > first_wanted(cached)) {
        cached_lane_forget(cached, first_wanted(cached));
    }

    size_t before = cached->computed;
    const struct cached_lane *twin = shares(batch, SHARING_TWINS) ? find_twin(batch, cached) : NULL;
    if (twin != NULL) {
        cached_lane_share(cached, twin);
        cached->served_by = twin->served_by;
    } else if (shares(batch, SHARING_PREFIXES)) {
        cached_lane_reuse(cached, first_wanted(cached));
    }
    return cached->computed - before;
}

static struct span *add_span(struct batch *batch, struct cached_lane *cached, size_t end)
{
    struct span *span = &batch->spans[batch->span_count++];
    *span = (struct span){.cached = cached, .begin = cached->computed, .end = end};
    batch->row_count += end - cached->computed;
    cached_lane_advance(cached, end, shares(batch, SHARING_PREFIXES));
    return span;
}

void batch_add_prefix(struct batch *batch, struct cached_lane *cached)
{
    size_t end = size_min(first_wanted(cached), cached->computed + row_room(batch));
    if (cached->computed < end) {
        add_span(batch, cached, end);
    }
}

bool batch_has_prefix(const struct cached_lane *cached)
{
    return cached->computed == first_wanted(cached);
}

void batch_serve(struct batch *batch, struct cached_lane *cached)
{
    size_t wanted = cached_lane_wanted(cached);
    assert(batch_has_prefix(cached) && wanted <= batch_output_room(batch));

    struct span *span = add_span(batch, cached, cached->lane.tokens.count);
    span->is_wanted = true;
    cached->served_by = span;
    batch->output_count += wanted;

    struct hash tokens = cached_lane_hash(cached);
    struct served_lane *served = &batch->served[batch->served_count++];
    *served = (struct served_lane){tokens, cached, *bucket_of(batch, tokens)};
    *bucket_of(batch, tokens) = served;
}

const struct layout *batch_lay_out(struct batch *batch)
{
    layout_fill(&batch->layout, batch->slot, batch->spans, batch->span_count,
                shares(batch, SHARING_READS));
    return &batch->layout;
}
