#include "engine/item_rows.h"

#include "base/bounds.h"

static struct batch *batch_of(const struct running_item *item, const struct cached_lane *cached)
{
    return item->lanes.models[cached->lane.model]->batches[item->slot];
}

static bool needs_rows(const struct cached_lane *cached)
{
    return cached_lane_wanted(cached) > 0 && cached->served_by == NULL;
}

void item_rows_begin(struct running_item *item)
{
    item->is_served = false;
    for (size_t i = 0; i < item->lanes.count; i++) {
        item->lanes.lanes[i]->served_by = NULL;
    }
}

bool item_rows_share(struct running_item *item, size_t lane)
{
    struct cached_lane *cached = item->lanes.lanes[lane];
    if (!needs_rows(cached)) {
        return false;
    }

    struct batch *batch = batch_of(item, cached);
    size_t saved = batch_find_shared(batch, item->lanes.lanes, item->lanes.count, lane);
    if (!item->has_decoded && lane == 0) {
        item->cached_tokens = size_max(item->cached_tokens, saved);
    }

    /* A lane that gets no row reserves no block: by its next turn it may share a sibling's. */
    return needs_rows(cached) && !batch_is_full(batch);
}

bool item_rows_reserve(struct running_item *item, size_t lane)
{
    struct cached_lane *cached = item->lanes.lanes[lane];
    return batch_reserve(batch_of(item, cached), cached);
}

void item_rows_add_prefix(struct running_item *item, size_t lane)
{
    struct cached_lane *cached = item->lanes.lanes[lane];
    batch_add_prefix(batch_of(item, cached), cached);
}

static bool can_serve(const struct running_item *item)
{
    /* Counted by model and not by role, because one model may have several roles. */
    size_t outputs[JOB_MAX_MODELS] = {0};

    for (size_t i = 0; i < item->lanes.count; i++) {
        const struct cached_lane *cached = item->lanes.lanes[i];
        if (!needs_rows(cached)) {
            continue;
        }

        ptrdiff_t model = item->lanes.models[cached->lane.model] - item->lanes.model_set->all;
        outputs[model] += cached_lane_wanted(cached);
        if (!batch_has_prefix(cached) ||
            outputs[model] > batch_output_room(batch_of(item, cached))) {
            return false;
        }
    }
    return true;
}

bool item_rows_serve(struct running_item *item)
{
    item->is_served = can_serve(item);
    for (size_t i = 0; item->is_served && i < item->lanes.count; i++) {
        struct cached_lane *cached = item->lanes.lanes[i];
        if (needs_rows(cached)) {
            batch_serve(batch_of(item, cached), cached);
        }
    }
    return item->is_served;
}
