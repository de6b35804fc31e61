/* What decoding and matching need to know about the target's tokens. Immutable, and shared between
 * threads. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/tokens.h"

struct vocabulary {
    struct token_list eos_ids;

    /* Tokens that the model never generates, and those that it never generates first. */
    struct token_list suppressed_ids;
    struct token_list first_suppressed_ids;

    /* The bytes that a token adds to generated text. None for a special token, or for an id that
     * the model has and its tokenizer lacks. */
    const char *(*token_bytes)(const struct vocabulary *vocabulary, token_id id, size_t *size);

    /* How a special token is written, such as "<|im_end|>". Nothing for any other token. */
    const char *(*special_text)(const struct vocabulary *vocabulary, token_id id, size_t *size);

    /* Appends the tokens of a piece of UTF-8 text, adding no special tokens or space. */
    bool (*encode)(const struct vocabulary *vocabulary, const char *text, size_t size,
                   struct token_list *out, struct error *error);

    /* The same for text that the output is to hold, where a special token's spelling is text. */
    bool (*encode_output)(const struct vocabulary *vocabulary, const char *text, size_t size,
                          struct token_list *out, struct error *error);
};
