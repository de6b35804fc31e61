/* Adds to the seal the models and adapters that rows name. Not thread-safe. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/models/model_roles.h"
#include "row.pb-c.h"

/* Each new name costs a look at the disk or the hub, whether or not it is a model. */
enum {
    ROW_MODELS_MAX_NAMES = 64
};

struct row_models;

/* Relative names start from the folder of `prompt_file`, or from the working folder if that is
 * NULL. What `context` points to must outlive it. */
struct row_models *row_models_create(const struct role_context *context, const char *prompt_file);

/* For rows that come from the stored job: a name stands for the model that it stood for then. */
void row_models_keep_locations(struct row_models *models);

/* Accepts NULL. */
void row_models_free(struct row_models *models);

/* Takes a good row. If it names a model that cannot be used, `*fault` becomes a message to free(),
 * which concerns that row alone. If only some variants cannot use it, the row is good, and its
 * items fail there. False means that the job cannot go on: the host or the network
 * failed, a limit is passed, or a model is no longer the one that the job began with. */
bool row_models_add(struct row_models *models, const Sheaf__Row *row, char **fault,
                    struct error *error);
