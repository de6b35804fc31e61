/* The token mask of a state that remembers distinct items. Not thread-safe.
 *
 * Such a state is new at each token, so its mask cannot be cached. But it lies between two that
 * can: that of the same state with the items forgotten, and that of the tokens which stay within
 * the current item and make it a new one. Only the few tokens between the two are tried. */
#pragma once

#include "grammar/mask_cache.h"

struct distinct_mask;

/* All three must outlive it. */
struct distinct_mask *distinct_mask_create(struct automaton *automaton, struct mask_cache *cache,
                                           const struct token_trie *trie);
void distinct_mask_free(struct distinct_mask *masker);

size_t distinct_mask_bytes(const struct distinct_mask *masker);

/* As mask_cache_fill, for any state. */
void distinct_mask_fill(struct distinct_mask *masker, term_id state, uint32_t *mask);
