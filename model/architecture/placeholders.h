/* The tokens that mark the places of images, video and sound in a wrapper's input. Given text
 * alone, transformers' Gemma 4 reads each of them as the padding token. */
#pragma once

#include "model/architecture/loader.h"

enum {
    MAX_PLACEHOLDERS = 3
};

/* Zeroed, it replaces nothing. */
struct placeholders {
    token_id ids[MAX_PLACEHOLDERS];
    size_t count;
    token_id padding;
};

struct placeholders placeholders_read(struct loader *loader, size_t vocabulary_size);

/* The token that a row of a pass holds for this one. */
token_id placeholders_replace(const struct placeholders *placeholders, token_id token);
