/* The tokens of a GGUF file, sorted by their types into a vocabulary and added tokens. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

#define GGUF_KEY(name) "tokenizer.ggml." name
#define GGUF_ARCHITECTURE_KEY "general.architecture"

/* Borrows from the metadata. */
struct gguf_tokens {
    const json_t *metadata;
    const json_t *spellings; /* by id */
    const json_t *types;     /* by id; may be NULL */
};

bool gguf_tokens_read(const json_t *metadata, struct gguf_tokens *tokens, struct error *error);

/* True for NULL, and for the -1, signed or not, that some files write. */
bool gguf_tokens_is_no_id(const json_t *id);

/* An object of spellings, such as that of "bos_token". */
json_t *gguf_tokens_named(const struct gguf_tokens *tokens, struct error *error);

/* Whether the token is one that merges make and join. */
bool gguf_tokens_is_normal(const struct gguf_tokens *tokens, size_t id);

/* How the original tokenizer spelled text. */
enum gguf_alphabet {
    GGUF_BYTE_LEVEL,
    GGUF_PREPENDED_MARKS, /* with a mark for each space, and one before the text */
    GGUF_MARKS,
};

/* Fills the empty "vocab" and "added_tokens" of a tokenizer.json. */
bool gguf_tokens_list(const struct gguf_tokens *tokens, enum gguf_alphabet alphabet, json_t *vocab,
                      json_t *added, struct error *error);
