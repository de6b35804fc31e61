/* Makes text safe for libconfig 1.5, which silently wraps integers at 32 bits, refuses
 * [0.7, 1] and trailing commas, ignores the rest of a file after an unclosed comment, joins the
 * strings of a list that lacks a comma, leaks a string that is out of place, and exits the process
 * on some @include lines. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends text with the same meaning and line numbers, in which every integer is 64 bits wide and
 * every array is a list. `text` has a NUL after `size`. An error starts with "PATH:LINE". */
bool config_text_prepare(const char *path, const char *text, size_t size, struct buffer *out,
                         struct error *error);
