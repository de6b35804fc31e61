/* The escapes of a quoted text in a configuration file. libconfig has no \u, and keeps an escape
 * that it does not know as two characters, without a word. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends the string that opens at `*at`, as libconfig should see it, and moves past it. `key` is
 * the one that it belongs to. On failure `*at` is at the mistake. */
bool config_string_copy(const char **at, const char *key, struct buffer *out, struct error *error);
