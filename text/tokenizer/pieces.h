/* A list of byte strings, stored end to end: the words of a text, or the tokens of a vocabulary.
 * Zero-initialised is empty. To add a piece, append to `bytes` and call pieces_close. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* A view of bytes that something else owns. */
struct piece {
    const char *bytes;
    size_t size;
};

struct pieces {
    struct buffer bytes;
    size_t *ends;
    size_t count;
    size_t capacity;
};

/* The bytes from `start` up to `end`. */
struct piece piece_slice(struct piece piece, size_t start, size_t end);

bool piece_starts_with(struct piece piece, struct piece prefix);

/* Makes a piece of what has been appended since the last one, even of nothing. */
void pieces_close(struct pieces *pieces);

void pieces_push(struct pieces *pieces, struct piece piece);

/* Valid until the list changes. */
struct piece pieces_get(const struct pieces *pieces, size_t index);

/* Empties the list, and keeps its memory. */
void pieces_clear(struct pieces *pieces);

void pieces_free(struct pieces *pieces);
