/* Checking and repairing UTF-8. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

/* How many leading bytes are valid UTF-8; `size` when all are. */
size_t utf8_valid_prefix(const char *bytes, size_t size);

/* Appends the bytes with U+FFFD for each maximal ill-formed subpart, as Python's
 * errors="replace" does. */
void utf8_append_repaired(struct buffer *out, const char *bytes, size_t size);

/* The size of the byte order mark that starts the bytes; 0 when there is none. */
size_t utf8_mark_size(const char *bytes, size_t size);
