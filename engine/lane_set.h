/* The lanes of one item: the engine's side of decoding/lane.h. */
#pragma once

#include "decoding/lane.h"
#include "engine/cached_lane.h"
#include "engine/model_set.h"

struct lane_set {
    struct lane_host host; /* first, so that a decoder's pointer leads back here */
    struct loaded_model *models[LANE_MODEL_COUNT]; /* by role */
    adapter_id adapters[LANE_MODEL_COUNT];
    uint64_t cache_scope; /* its row's */
    struct model_set *model_set;

    /* The open lanes, oldest first, and after them released ones, kept for their memory. */
    struct cached_lane **lanes;
    size_t count;
    size_t allocated;
    size_t capacity;
    size_t origin_count;
};

void lane_set_init(struct lane_set *set, struct model_set *model_set);

/* What a decoder is told of a model. */
struct lane_model_shape lane_set_shape_of(const struct model_shape *shape, adapter_id adapter);

/* Says which loaded model has this role, and with which of its adapters. */
void lane_set_assign(struct lane_set *set, enum lane_model model, struct loaded_model *loaded,
                     adapter_id adapter);

bool lane_set_wants(const struct lane_set *set, enum lane_model model);

/* Whether the cache has room for all its lanes' tokens, were no block shared, and then for
 * `spare_count` more blocks in each group of the target model, and for `state_bytes`. */
bool lane_set_fits(const struct lane_set *set, size_t spare_count, size_t state_bytes);

/* Tells its recurrent lanes which ones will start next, so that they leave those a snapshot. */
void lane_set_expect(struct lane_set *set, const struct lane_set *next);

/* Gives back what its lanes no longer need. Not while they have rows in a pass yet to be
 * submitted. */
void lane_set_trim(struct lane_set *set);

/* Gives back every block; the lanes keep their tokens and what they want. */
void lane_set_evict(struct lane_set *set);

/* Points each lane at its logits and hidden states in the passes that have just run. */
void lane_set_deliver(struct lane_set *set);

/* Accepts a zeroed set. */
void lane_set_free(struct lane_set *set);
