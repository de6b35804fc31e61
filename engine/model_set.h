/* A job's loaded models. Each has its share of the KV cache, and a batch for each slot: one on the
 * host, and two on a device. Not thread-safe, except where noted. */
#pragma once

#include <pthread.h>

#include "engine/batch.h"
#include "engine/block_pool.h"
#include "engine/options.h"
#include "engine/profile.h"
#include "job/models/models.h"

struct loaded_model {
    struct model *model;
    struct block_pool *pools[CACHE_MAX_GROUPS]; /* one for each group of its cache */
    size_t pool_count;
    struct block_pool *states; /* NULL without recurrent layers */
    struct batch *batches[PASS_SLOTS];
    struct model_outputs outputs; /* of the pass last awaited */
};

/* The limits on the size of a batch. A slot is one of the passes that may be in flight at once. */
struct batching {
    size_t max_lanes;
    size_t slot_count;

    /* For each slot. */
    size_t slot_lanes;
    size_t max_rows;
    size_t max_outputs;
};

struct model_set {
    struct loaded_model *all; /* in the order of the job's `distinct` models */
    size_t count;
    bool is_on_device;
    struct batching batching;
    unsigned disabled_sharing;

    size_t fixed_bytes; /* weights, activations and the threads' scratch */
    struct block_budget budget;
    struct profile profile;

    size_t awaited_slot;
    struct error read_error; /* set when a row could not be read from the device */

    /* Items decode in parallel, and take this to fork, truncate or release a lane. */
    pthread_mutex_t lock;
};

/* A `max_batch` of 0 is the default for that kind of backend. */
struct batching model_set_batching(size_t max_batch, bool is_on_device);

struct model_set *model_set_load(const struct job_models *models,
                                 const Sheaf__NumericsClass *numerics,
                                 const struct engine_options *options, struct thread_pool *threads,
                                 struct error *error);

/* A little more than the `fixed_bytes` that loading would come to. */
size_t model_set_estimate_bytes(const struct job_models *models, struct batching batching,
                                size_t threads);

/* Accepts NULL. */
void model_set_destroy(struct model_set *set);

/* What the recurrent states that lanes hold take, over all models. */
size_t model_set_held_state_bytes(const struct model_set *set);

void model_set_clear_batches(struct model_set *set, size_t slot);
bool model_set_has_rows(const struct model_set *set, size_t slot);

/* Start and await the pass of every loaded model whose batch in that slot has rows. */
void model_set_submit(struct model_set *set, size_t slot);
bool model_set_await(struct model_set *set, size_t slot, struct error *error);

/* Fetches a row of logits of the pass last awaited from a device; NULL on failure. Thread-safe. */
const float *model_set_read_row(struct model_set *set, const struct loaded_model *loaded,
                                size_t row, struct error *error);
