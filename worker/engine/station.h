/* A job's loaded models. A station is one model with its share of the KV cache and its next pass.
 * Not thread-safe, apart from what `blocks_lock` says. */
#pragma once

#include <pthread.h>

#include "job/models.h"
#include "worker/engine.h"
#include "worker/engine/batch.h"
#include "worker/engine/block_pool.h"
#include "worker/engine/profile.h"

struct station {
    struct model *model;
    struct block_pool *pool;
    struct batch *batch;
    struct model_outputs outputs; /* of its latest pass */
};

struct stations {
    struct station *all; /* in the order of the seal */
    size_t count;

    size_t max_outputs;
    size_t fixed_bytes; /* weights and activations */
    struct block_budget budget;
    struct profile profile;

    /* Items decode in parallel, and take this to fork, truncate or release a lane. */
    pthread_mutex_t blocks_lock;
};

/* `options->max_batch` must be set. */
struct stations *stations_load(const struct job_models *models,
                               const Sheaf__NumericsClass *numerics,
                               const struct engine_options *options, struct thread_pool *threads,
                               struct error *error);

/* A little more than the `fixed_bytes` that loading would come to. */
size_t stations_estimate_bytes(const struct job_models *models, size_t max_batch);

/* Accepts NULL. */
void stations_destroy(struct stations *stations);

bool stations_have_rows(const struct stations *stations);

/* Runs the pass of every station whose batch has rows. */
bool stations_run(struct stations *stations, struct error *error);
