/* The "vocab" of a BPE model: each token's spelling by its id, and its id by its spelling. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/tokens.h"
#include "text/tokenizer/pieces.h"

enum {
    TOKEN_ABSENT = -1,
    TOKEN_ID_LIMIT = 1 << 22, /* bounds the memory that a sparse vocabulary can claim */
};

struct token_table {
    struct pieces spellings; /* by id; empty for an id that the file skips */
    size_t token_count;      /* not counting skipped ids */
    token_id *slots;         /* a hash table of its own, as a number_map is slower here */
    size_t slot_mask;
};

/* Fills a zeroed table. Free it even after a failure. */
bool token_table_load(struct token_table *table, json_t *vocab, struct error *error);

void token_table_free(struct token_table *table);

/* The id, or TOKEN_ABSENT. */
token_id token_table_find(const struct token_table *table, struct piece spelling);
