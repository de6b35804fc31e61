/* Tokens that are cut out of a text whole, before BPE sees it: the leftmost first, and of those the
 * longest. Immutable once loaded. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>

#include "base/error.h"
#include "text/tokenizer/pieces.h"
#include "text/tokenizer/stage.h"
#include "text/tokenizer/token_table.h"

struct added_token {
    token_id id;
    bool special;     /* adds nothing to generated text */
    bool normalized;  /* is normalized itself, and sought in normalized text */
    bool single_word; /* counts only where no word character touches it */
    bool lstrip;      /* swallows the white space before it */
    bool rstrip;      /* swallows the white space after it */
};

struct added_tokens {
    struct added_token *tokens;
    struct pieces contents;  /* one for each token */
    struct pieces spellings; /* the contents as they are sought and decoded: normalized or not */

    bool starts_special[UCHAR_MAX + 1]; /* by byte: whether a special token begins with it */

    struct trie_node *nodes;
    size_t node_count;
    size_t node_capacity;
};

/* Reads "added_tokens" from the root of tokenizer.json into a zeroed struct. Free it even after a
 * failure. As in `tokenizers`, the ids that the file gives them are not used: each takes its id in
 * the vocabulary, or else the next after it. */
bool added_tokens_load(struct added_tokens *added, const json_t *root,
                       const struct token_table *vocabulary,
                       const struct tokenizer_stage *normalizer, struct error *error);

void added_tokens_free(struct added_tokens *added);

/* The longest token, or the longest special one, whose content starts the text, and its size; NULL
 * when there is none. */
const struct added_token *added_tokens_match(const struct added_tokens *added, struct piece text,
                                             bool only_special, size_t *size);

/* A walk through valid UTF-8. Set the first three fields, and zero the rest. */
struct added_scan {
    const struct added_tokens *added;
    struct piece text;
    bool normalized; /* which of the tokens to seek */
    size_t searched;
    size_t consumed;
};

/* Gives the plain text up to the next token, which may be empty, and that token's id: TOKEN_ABSENT
 * at the end of the text. False when nothing is left. */
bool added_scan_next(struct added_scan *scan, struct piece *plain, token_id *id);
