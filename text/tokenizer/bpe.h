/* Byte-pair encoding (Sennrich et al., 2016): a word starts as one symbol per character, and the
 * neighbours of lowest rank join, leftmost first, until none can. A whole text may be one word, so
 * the candidates wait in a heap and a word takes O(n log n). */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/tokens.h"
#include "text/tokenizer/merge_table.h"
#include "text/tokenizer/token_table.h"

struct bpe {
    struct token_table tokens;
    struct merge_table merges;
    bool ignore_merges;  /* a word that is in the vocabulary is taken whole */
    bool keep_unknown;   /* a character outside the vocabulary becomes `unknown_id`, not nothing */
    bool fuse_unknown;   /* a run of such characters becomes one token */
    token_id unknown_id; /* may be TOKEN_ABSENT, which matters only once it is needed */

    /* With "byte_fallback", such a character is first tried as its bytes: <0xC3> <0xA9>. */
    token_id byte_ids[UINT8_MAX + 1]; /* TOKEN_ABSENT where there is none */
};

/* Reads the "model" object into a zeroed struct. Free it even after a failure. */
bool bpe_load(struct bpe *bpe, const json_t *model, struct error *error);

void bpe_free(struct bpe *bpe);

/* Appends the tokens of each word. Words are valid UTF-8. */
bool bpe_encode(const struct bpe *bpe, const struct pieces *words, struct token_list *out,
                struct error *error);
