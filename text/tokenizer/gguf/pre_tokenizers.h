/* A GGUF file only names the way in which its byte-level tokenizer cuts a text into words. This is
 * what the tokenizer.json of each name's models says. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

enum {
    GGUF_MAX_PATTERNS = 3
};

struct gguf_pre_tokenizer {
    const char *name;
    const char *architecture; /* NULL for all that no earlier row names */

    const char *patterns[GGUF_MAX_PATTERNS]; /* applied in order; with none, GPT-2's is */
    bool splits_digits;                      /* before those */

    bool ignores_merges;

    /* Unless the file has a key that says otherwise. */
    bool composes; /* to NFC */
    bool adds_bos;
};

/* `name` is "" if the file has none, which is an error too. */
const struct gguf_pre_tokenizer *gguf_pre_tokenizer_find(const char *name, const char *architecture,
                                                         struct error *error);

/* The "pre_tokenizer" of a tokenizer.json. */
json_t *gguf_pre_tokenizer_describe(const struct gguf_pre_tokenizer *pre);
