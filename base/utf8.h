/* Checking, walking, repairing and escaping UTF-8. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* Whether the byte goes on with a character, and does not start one. */
static inline bool utf8_is_continuation(char byte)
{
    return ((uint8_t)byte & 0xC0) == 0x80;
}

/* How many characters start within the bytes. */
size_t utf8_count(const char *bytes, size_t size);

/* In valid UTF-8: returns the character that starts at `*offset`, and moves to its end. */
int32_t utf8_next(const char *text, size_t *offset);

/* In valid UTF-8: returns the character that ends at `*offset`, and moves to its start. */
int32_t utf8_previous(const char *text, size_t *offset);

void utf8_append_character(struct buffer *out, int32_t code_point);

bool utf8_is_valid(const char *bytes, size_t size);

/* How many leading bytes are valid UTF-8; `size` when all are. */
size_t utf8_valid_prefix(const char *bytes, size_t size);

/* Appends the bytes with U+FFFD for each maximal ill-formed subpart, as Python's
 * errors="replace" does. */
void utf8_append_repaired(struct buffer *out, const char *bytes, size_t size);

/* Appends the bytes repaired, and with control characters as escapes such as \x1b, so that a
 * terminal shows them and does not obey them. With `keeps_layout`, newlines and tabs pass. */
void utf8_append_escaped(struct buffer *out, const char *bytes, size_t size, bool keeps_layout);

/* The size of the byte order mark that starts the bytes; 0 when there is none. */
size_t utf8_mark_size(const char *bytes, size_t size);
