/* A language model, loaded onto a backend, with its KV cache. One thread at a time uses it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "model/architecture/cache_shape.h"
#include "model/architecture/placeholders.h"
#include "model/backend/backend.h"
#include "model/backend/timed_backend.h"
#include "model/files/adapter.h"
#include "model/files/checkpoint.h"

struct model_shape {
    /* An adapter may have a vocabulary of another size. The first is the largest of the second. */
    size_t vocabulary_size;
    uint32_t vocabulary_sizes[MAX_ADAPTERS + 1]; /* by adapter_id */

    size_t context_length;
    size_t hidden_size;
    size_t weight_bytes;
    struct cache_shape cache;
    struct placeholders placeholders; /* whoever makes a pass replaces them */

    /* With LongRoPE, a sequence of more tokens than this is long, and all its positions then have
     * other keys than in a short one. 0 for any other model. */
    size_t short_length;

    /* Of activations, for each row and each output that a pass may have. */
    size_t bytes_per_row;
    size_t bytes_per_output;
    size_t bytes_per_thread; /* of attention's scratch, once the cache is open */

    /* A key of config.json that changes this model's arithmetic, and that earlier versions of Sheaf
     * ignored. NULL for nearly every model. */
    const char *corrected_key;
};

/* Checks the architecture, every tensor's shape, the backend and the precision, reading next to
 * none of the weights. Errors name the model. */
bool model_check(const struct checkpoint *checkpoint, const char *backend, const char *precision,
                 struct model_shape *out, struct error *error);

/* The same with adapters, all of whose tensors must be used. The shape counts their memory. */
bool model_check_adapted(const struct checkpoint *checkpoint, struct adapter_list adapters,
                         const char *backend, const char *precision, struct model_shape *out,
                         struct error *error);

/* Refuses weights and keys of config.json that would be ignored. Call it once, as a model enters a
 * job: after that, the fingerprint shows that the files are unchanged. Errors name the model. */
bool model_vet(const struct checkpoint *checkpoint, struct error *error);

/* The checkpoint's fingerprint, and any `corrected_key`. `sealed` is the fingerprint that a job has
 * for this model, or NULL; it is an error if that job began without the correction. */
bool model_fingerprint(const struct checkpoint *checkpoint, const struct model_shape *shape,
                       const char *sealed, struct hash *out, struct error *error);

struct model_options {
    const char *backend;
    const char *precision;
    struct backend_options host;
    struct adapter_list adapters;

    /* The most rows of a pass, and the most outputs, which is no more than that. */
    size_t max_rows;
    size_t max_outputs;

    struct operation_times *times; /* optional and borrowed: its passes add to them */
};

/* Host memory, valid until the next pass in the same slot. */
struct model_outputs {
    const float *hidden; /* a row per output of the pass */
    size_t hidden_stride;

    /* For each scored output a row of logits, or from a device a summary. The other is NULL. */
    const float *logits;
    size_t logits_stride;
    const struct logit_summary *summaries;
};

struct model;

/* The checkpoint and the adapters are not needed afterwards. */
struct model *model_load(const struct checkpoint *checkpoint, const struct model_options *options,
                         struct error *error);

/* Accepts NULL. */
void model_destroy(struct model *model);

const struct model_shape *model_shape(const struct model *model);

/* What its weights and activations take. */
size_t model_fixed_bytes(const struct model *model);

/* For a model on a device: how much of the device's memory is left for caches. */
bool model_free_bytes(struct model *model, size_t *out, struct error *error);

/* Call once for each group in turn, before the first pass. On the host, a block takes up memory
 * from its first use until it is discarded, so each group of each model can be as large as the
 * budget that they share. On a device a group takes all its memory at once, and no block may be
 * discarded. A model with recurrent layers has CACHE_STATE_GROUP too, which only passes copy. */
bool model_open_cache(struct model *model, size_t group, size_t block_count, struct error *error);
void model_copy_block(struct model *model, size_t group, block_id from, block_id to,
                      size_t token_count);
void model_discard_block(struct model *model, size_t group, block_id block);

/* Starts a pass, which must stay unchanged until it has been awaited. Passes run, and are awaited,
 * in the order submitted. A device takes one in each slot; the host takes one at a time. */
void model_submit(struct model *model, const struct pass *pass);
bool model_await(struct model *model, size_t slot, struct model_outputs *out, struct error *error);

/* The whole row of logits behind a summary of an awaited pass, valid as long as the summary is;
 * NULL on failure. Many threads may call this at once. */
const float *model_read_row(struct model *model, size_t slot, size_t row, struct error *error);
