/* The flags of `sheaf serve` for OpenAI's API. */
#pragma once

#include <stdbool.h>

#include "cli/arguments.h"
#include "daemon/http/server.h"

extern const struct flag_group http_flags;

/* Of the site it fills only the models and the limits. Its `address` is NULL without --http. The
 * models are opened, and added to `models` and `roots`. */
bool http_flags_read(const struct arguments *arguments, struct http_options *out,
                     struct served_models *models, struct model_roots *roots, struct error *error);
