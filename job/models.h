/* A job's models, opened and checked but not loaded. Immutable, and shared between threads. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/hash.h"
#include "decoding/vocabulary.h"
#include "model/files/checkpoint.h"
#include "model/model.h"
#include "model/tokenizer/tokenizer.h"
#include "sheaf.pb-c.h"

/* The position of the model that generates, in a seal and in `models` below. */
enum {
    JOB_TARGET_MODEL = 0
};

struct job_model {
    struct checkpoint *checkpoint;
    struct model_shape shape;
    struct hash fingerprint;
};

struct job_models {
    struct job_model *models; /* in the order of the seal */
    size_t count;

    /* The target's. */
    struct tokenizer *tokenizer;
    struct vocabulary *vocabulary;
};

/* For a worker: opens the header's models at their sealed commits, and fails if their contents or
 * this build's numerics version differ from the seal. `options` may be NULL. */
struct job_models *job_models_open(const Sheaf__JobHeader *header,
                                   const struct hub_options *options, struct error *error);

/* For sealing: opens the models that a seal names, at their commits where it has them, and
 * compares them with nothing. */
struct job_models *job_models_inspect(const Sheaf__Seal *seal, const struct hub_options *options,
                                      struct error *error);

/* Accepts NULL. */
void job_models_close(struct job_models *models);
