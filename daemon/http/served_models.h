/* The models that HTTP clients may name, which are all that their requests can have the daemon
 * open. Immutable once filled. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/hash.h"
#include "job/models/model_roots.h"
#include "job/spec.h"
#include "row.pb-c.h"

struct served_model {
    char *name;     /* as clients write it */
    char *location; /* a hub name, or an absolute path */
    int64_t listed; /* in seconds since 1970 */

    /* The job of its direct requests, sealed when it was listed. */
    Sheaf__JobHeader *header;
    struct job_plan *plan;
    struct job_models *files;
    struct hash_text hash; /* of its seal, so of its files and its numerics */
};

/* Zero-initialised is empty. */
struct served_models {
    struct served_model *items;
    size_t count;
    size_t capacity;
};

/* Takes "MODEL" or "NAME=MODEL", with a relative path starting from `folder`, which may be NULL. It
 * adds the model to `roots`, downloads it if need be, and checks it. */
bool served_models_add(struct served_models *models, const char *text, const char *folder,
                       struct model_roots *roots, struct error *error);

void served_models_free(struct served_models *models);

/* The model that a request names. It may leave that out, as NULL, if there is only one. */
const struct served_model *served_models_find(const struct served_models *models, const char *name,
                                              struct error *error);

/* A new job for requests to the model, with OpenAI's defaults and as yet no prompts. */
struct job_spec *served_model_spec(const struct served_model *model);

/* Fails for a row whose settings name an adapter, or a draft or amateur model. */
bool served_models_check_row(const Sheaf__Row *row, struct error *error);

/* Fails for a row that names a watermark. A key's name stands in exports, so whoever had read one
 * could otherwise have any text marked with that key. */
bool served_models_check_unmarked(const Sheaf__Row *row, struct error *error);
