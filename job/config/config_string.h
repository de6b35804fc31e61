/* The escapes of a quoted text in a configuration file. libconfig has no \u, and silently keeps an
 * escape that it does not know as two characters. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends the string that opens at `*at`, as libconfig should see it, and moves past it. An escape
 * that is unknown is refused, unless it `keeps_unknown`. On failure `*at` is at the mistake. */
bool config_string_copy(const char **at, bool keeps_unknown, struct buffer *out,
                        struct error *error);
