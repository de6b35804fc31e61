/* A job's models, opened and checked but not loaded. Immutable, and shared between threads. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/hash.h"
#include "decoding/thinking_markers.h"
#include "grammar/vocabulary.h"
#include "job/models/model_roles.h"
#include "model/files/checkpoint.h"
#include "model/model.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"
#include "text/chat/chat_template.h"
#include "text/chat/tool_probe.h"
#include "text/tokenizer/tokenizer.h"

struct job_model {
    struct checkpoint *checkpoint;
    struct adapter_list adapters; /* only the target has any */
    struct model_shape shape;     /* with all of them */
    size_t position;              /* in `distinct` */
};

struct job_models {
    Sheaf__Seal *seal;
    struct job_model *models; /* in the order of the seal */
    size_t count;

    struct adapter *adapters[JOB_MAX_ADAPTERS]; /* in the order of the seal */

    /* The target's, or those of the adapter that the job follows. */
    struct tokenizer_config tokenizer_config;
    struct tokenizer *tokenizer;
    struct vocabulary *vocabulary;
    struct thinking_markers *thinking;   /* NULL unless the seal records some */
    struct chat_template *chat_template; /* or the job's; NULL if there is no usable one */
    struct error chat_fault;             /* why not, which matters only to conversations */

    struct tool_probe tools;
    struct vocabulary *marked_vocabulary; /* NULL unless the format of calls is known */

    /* All of the above is for variant 0. The others' are here, and have no more than that. */
    struct job_models **variants;
    bool is_borrowed; /* all but `seal` is an earlier variant's, which differs only in chat */

    /* What a worker loads: the models of all variants, each once for each list of adapters. */
    const struct job_model **distinct;
    size_t distinct_count;
};

/* For a worker: opens the header's models at their sealed commits, and fails if their contents or
 * this build's numerics version differ from the seal. `options` may be NULL. */
struct job_models *job_models_open(const Sheaf__JobHeader *header,
                                   const struct hub_options *options, struct error *error);

/* For sealing: opens the models that a seal names, and compares them with nothing. */
struct job_models *job_models_inspect(const Sheaf__Seal *seal, const struct hub_options *options,
                                      struct error *error);

/* For a seal that gains the models that rows name: whether `models`, which may be NULL, has them
 * all, and inspecting it again if not. */
bool job_models_are_current(const struct job_models *models, const Sheaf__Seal *seal);
bool job_models_refresh(struct job_models **models, const Sheaf__Seal *seal, struct error *error);

/* For the variant that a point names. */
const struct job_models *job_models_variant(const struct job_models *models, size_t variant);

/* What a seal's `chat_tokens_hash` should be. */
struct hash_text job_models_hash_tokens(const struct job_models *models);

/* The model, with any adapter, that has a role for an item; false when none has. `settings` hold
 * the overrides of `row`, which may be NULL. */
bool job_models_find(const struct job_models *models, const Sheaf__Row *row,
                     const struct settings *settings, enum lane_model role,
                     struct model_choice *out);

/* Accepts NULL. */
void job_models_close(struct job_models *models);
