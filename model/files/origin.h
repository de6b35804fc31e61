/* Where a model's files come from: a folder, a GGUF file, or the hub by way of its cache. Not
 * thread-safe. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "model/files/hub.h"

struct origin {
    const char *folder;
    struct hub_repo *repo; /* NULL for a folder */

    char *gguf_file;  /* below the folder, if the model is GGUF: it, or one of its parts */
    char *own_folder; /* what `folder` points to, if a file was named */
};

/* Whether this is an existing folder or GGUF file, which wins over a hub name. */
bool origin_is_local(const char *name);

/* A folder with one GGUF model and no safetensors stands for that model. `name` must outlive the
 * origin. */
bool origin_open(struct origin *origin, const char *name, const struct hub_options *options,
                 struct error *error);

/* After a failure to read a repository that has only GGUF, replaces the error by its choices,
 * and returns true. */
bool origin_suggest_gguf(const struct origin *origin, struct error *error);

/* After a failure to read a folder whose models or adapters lie one level down, as a trainer's
 * checkpoints do, replaces the error by their names. */
void origin_suggest_subfolders(const struct origin *origin, struct error *error);

/* Accepts an origin that failed to open. */
void origin_close(struct origin *origin);

/* Whether the file is in the folder now. A broken link counts, so that reading it fails. */
bool origin_has(const struct origin *origin, const char *file);

/* Brings the file into the folder if the model has it; see hub_fetch. */
bool origin_fetch(const struct origin *origin, const char *file, bool required,
                  struct error *error);

/* Fetches a file that the model must have, and returns its path to free(). */
char *origin_require(const struct origin *origin, const char *file, struct error *error);

/* For a file that turned out unreadable; see hub_repair. Always false for a folder. */
bool origin_repair(const struct origin *origin, const char *file, struct error *error);

/* Fetches and parses a JSON object that the model must have. */
json_t *origin_require_json(const struct origin *origin, const char *file, size_t flags,
                            struct error *error);
