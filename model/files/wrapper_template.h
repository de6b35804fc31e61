/* The chat template that a model which also takes images may keep for its processor. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

#define WRAPPER_TEMPLATE_FILE "chat_template.json"

/* Whether config.json is a wrapper's. As in transformers, the file means nothing to other models.
 */
bool wrapper_template_applies(const json_t *config);

/* Gives a new reference to the template's text, or NULL if the folder has no such template. */
bool wrapper_template_read(const char *folder, json_t **out, struct error *error);
