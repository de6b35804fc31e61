/* What GGUF has in place of a generation_config.json. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/tokens.h"

/* Adds the sampling defaults and the suppressed tokens to a configuration, with transformers'
 * names. */
void gguf_generation_defaults(const json_t *metadata, json_t *config);

/* The tokens that end a text. */
bool gguf_generation_end_ids(const json_t *metadata, struct token_list *out, struct error *error);
