/* The "merges" of a BPE model: which neighbouring tokens join, into what, and how early. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "text/tokenizer/token_table.h"

struct merge {
    token_id left;
    token_id right;
    token_id joined;
    uint32_t rank; /* from 1, in the file's order; 0 marks an empty slot */
};

struct merge_table {
    struct merge *slots; /* a hash table of its own, as a number_map is slower here */
    size_t slot_mask;
};

/* Reads a list of "a b" strings or ["a", "b"] pairs. Free the table even after a failure. */
bool merge_table_load(struct merge_table *table, const json_t *merges,
                      const struct token_table *tokens, struct error *error);

void merge_table_free(struct merge_table *table);

/* NULL when the pair does not join. */
const struct merge *merge_table_find(const struct merge_table *table, token_id left,
                                     token_id right);
