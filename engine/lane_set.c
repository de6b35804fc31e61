#include "engine/lane_set.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "engine/lane_reuse.h"
#include "engine/window.h"

static struct lane *open_lane(struct lane_host *host, enum lane_model model)
{
    struct lane_set *set = (struct lane_set *)host;
    const struct loaded_model *loaded = set->models[model];
    assert(loaded != NULL);

    if (set->count == set->allocated) {
        set->lanes = memory_grow(set->lanes, &set->capacity, set->allocated + 1,
                                 sizeof(struct cached_lane *));
        set->lanes[set->allocated++] = memory_allocate(1, sizeof(struct cached_lane));
    }

    struct cached_lane *cached = set->lanes[set->count++];
    cached->short_length = host->shapes[model].short_length;
    cached->adapter = set->adapters[model];
    cached->cache_scope = set->cache_scope;
    cached->placeholders = model_shape(loaded->model)->placeholders;
    cached->lane = (struct lane){.model = model, .tokens = cached->lane.tokens};
    cached->origin = set->origin_count++;
    cached_lane_attach(cached, loaded->pools, loaded->pool_count, loaded->states);
    return &cached->lane;
}

static struct lane *fork_lane(struct lane_host *host, const struct lane *lane)
{
    struct lane_set *set = (struct lane_set *)host;
    struct lane *fork = open_lane(host, lane->model);
    ((struct cached_lane *)fork)->origin = ((const struct cached_lane *)lane)->origin;
    token_list_append(&fork->tokens, lane->tokens.ids, lane->tokens.count);
    fork->mark = lane->mark;
    if (set->model_set->disabled_sharing & SHARING_FORKS) {
        return fork;
    }

    pthread_mutex_lock(&set->model_set->lock);
    cached_lane_share((struct cached_lane *)fork, (const struct cached_lane *)lane);
    pthread_mutex_unlock(&set->model_set->lock);
    return fork;
}

static void truncate_lane(struct lane_host *host, struct lane *lane, size_t count)
{
    struct lane_set *set = (struct lane_set *)host;

    pthread_mutex_lock(&set->model_set->lock);
    cached_lane_truncate((struct cached_lane *)lane, count);
    pthread_mutex_unlock(&set->model_set->lock);
}

static const float *fetch_logits(struct lane_host *host, const struct lane *lane, size_t position,
                                 struct error *error)
{
    struct lane_set *set = (struct lane_set *)host;
    size_t row = ((const struct cached_lane *)lane)->served_by->first_logits_row + position;
    return model_set_read_row(set->model_set, set->models[lane->model], row, error);
}

static void release_lane(struct lane_host *host, struct lane *lane)
{
    struct lane_set *set = (struct lane_set *)host;
    truncate_lane(host, lane, 0);

    size_t index = 0;
    while (&set->lanes[index]->lane != lane) {
        index++;
        assert(index < set->count);
    }

    set->count--;
    for (; index < set->count; index++) {
        set->lanes[index] = set->lanes[index + 1];
    }
    set->lanes[set->count] = (struct cached_lane *)lane;
}

void lane_set_init(struct lane_set *set, struct model_set *model_set)
{
    *set = (struct lane_set){.model_set = model_set};
    set->host.open = open_lane;
    set->host.fork = fork_lane;
    set->host.truncate = truncate_lane;
    set->host.fetch = fetch_logits;
    set->host.release = release_lane;
}

struct lane_model_shape lane_set_shape_of(const struct model_shape *shape, adapter_id adapter)
{
    return (struct lane_model_shape){
        .vocabulary_size = shape->vocabulary_sizes[adapter],
        .hidden_size = shape->hidden_size,
        .context_length = shape->context_length,
        .weight_bytes = shape->weight_bytes,
        .short_length = shape->short_length,
    };
}

void lane_set_assign(struct lane_set *set, enum lane_model model, struct loaded_model *loaded,
                     adapter_id adapter)
{
    set->models[model] = loaded;
    set->adapters[model] = adapter;
    set->host.shapes[model] = lane_set_shape_of(model_shape(loaded->model), adapter);
}

bool lane_set_wants(const struct lane_set *set, enum lane_model model)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->lanes[i]->lane.model == model && cached_lane_wanted(set->lanes[i]) > 0) {
            return true;
        }
    }
    return false;
}

static size_t worst_case_blocks(const struct lane_set *set, const struct loaded_model *loaded,
                                size_t group)
{
    size_t lanes = 0;
    size_t blocks = 0;
    for (size_t i = 0; i < set->count; i++) {
        const struct lane *lane = &set->lanes[i]->lane;
        if (set->models[lane->model] == loaded) {
            lanes++;
            blocks += size_divide_up(lane->tokens.count, KV_BLOCK_TOKENS);
        }
    }

    const struct cache_group *shape = block_pool_group(loaded->pools[group]);
    return size_min(blocks, window_most_blocks(shape, lanes, set->model_set->batching.max_rows));
}

bool lane_set_fits(const struct lane_set *set, size_t spare_count, size_t state_bytes)
{
    const struct model_set *models = set->model_set;
    size_t bytes = models->budget.held_bytes + state_bytes;

    for (size_t i = 0; i < models->count; i++) {
        const struct loaded_model *loaded = &models->all[i];
        size_t spare = loaded == set->models[LANE_TARGET] ? spare_count : 0;

        for (size_t group = 0; group < loaded->pool_count; group++) {
            /* On a device, one pool may be full while the budget is not. */
            size_t blocks = worst_case_blocks(set, loaded, group) + spare;
            if (blocks > block_pool_unheld_count(loaded->pools[group])) {
                return false;
            }
            bytes += blocks * block_pool_group(loaded->pools[group])->block_bytes;
        }
    }
    return bytes <= models->budget.limit_bytes;
}

void lane_set_expect(struct lane_set *set, const struct lane_set *next)
{
    for (size_t i = 0; i < set->count; i++) {
        for (size_t j = 0; j < next->count; j++) {
            lane_reuse_expect(set->lanes[i], next->lanes[j]);
        }
    }
}

void lane_set_trim(struct lane_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        cached_lane_trim(set->lanes[i]);
    }
}

void lane_set_evict(struct lane_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        cached_lane_forget(set->lanes[i], 0);
    }
}

static void deliver(const struct model_outputs *outputs, struct cached_lane *cached)
{
    const struct lane_span *span = cached->served_by;
    struct lane *lane = &cached->lane;
    assert(span != NULL);

    if (outputs->summaries != NULL) {
        lane->summaries = outputs->summaries + span->first_logits_row;
    } else {
        lane->logits = outputs->logits + span->first_logits_row * outputs->logits_stride;
        lane->logits_stride = outputs->logits_stride;
    }
    lane->hidden = outputs->hidden + span->first_hidden_row * outputs->hidden_stride;
    lane->hidden_stride = outputs->hidden_stride;
    lane->wanted_logits = 0;
    lane->wanted_hidden = 0;
}

void lane_set_deliver(struct lane_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        struct cached_lane *cached = set->lanes[i];
        if (cached_lane_wanted(cached) > 0) {
            deliver(&set->models[cached->lane.model]->outputs, cached);
        }
    }
}

void lane_set_free(struct lane_set *set)
{
    for (size_t i = 0; i < set->allocated; i++) {
        cached_lane_free(set->lanes[i]);
        free(set->lanes[i]);
    }
    free(set->lanes);
}
