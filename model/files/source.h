/* Where a model's files come from: a folder, or the hub by way of its cache. Not thread-safe. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "model/files/hub.h"

struct source {
    const char *folder;
    struct hub_repo *repo; /* NULL for a folder */
};

/* An existing folder wins over a hub name. `name` must outlive the source. */
bool source_open(struct source *source, const char *name, const struct hub_options *options,
                 struct error *error);

/* Accepts a source that failed to open. */
void source_close(struct source *source);

/* Whether the file is in the folder now. */
bool source_has(const struct source *source, const char *file);

/* Brings the file into the folder if the model has it; see hub_fetch. */
bool source_fetch(const struct source *source, const char *file, bool required,
                  struct error *error);

/* Fetches a file that the model must have, and returns its path to free(). */
char *source_require(const struct source *source, const char *file, struct error *error);

/* Fetches and parses a JSON object that the model must have. */
json_t *source_require_json(const struct source *source, const char *file, size_t flags,
                            struct error *error);
