/* The token masks of an automaton's states, worked out by walking the token trie. Not thread-safe.
 *
 * Most tokens are decided by the top of a stack, such as the rest of a JSON string, so a top's
 * verdicts are kept for every stack that has it, as in XGrammar (Dong et al., 2024). Only the few
 * tokens that run past it are tried against what lies below. */
#pragma once

#include "grammar/automaton.h"
#include "grammar/token_trie.h"

struct mask_cache;

/* Both must outlive it. */
struct mask_cache *mask_cache_create(struct automaton *automaton, const struct token_trie *trie);
void mask_cache_free(struct mask_cache *cache);

size_t mask_cache_bytes(const struct mask_cache *cache);

/* Sets the mask to the trie's tokens that can be read from the state. */
void mask_cache_fill(struct mask_cache *cache, term_id state, uint32_t *mask);
