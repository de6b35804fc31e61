/* Which tokens a grammar allows next. One matcher serves all the items and threads that use a
 * constraint, and remembers what it has worked out, up to a bound. What it remembers changes only
 * its speed. Thread-safe. */
#pragma once

#include "grammar/grammar.h"
#include "grammar/token_mask.h"
#include "grammar/token_trie.h"

enum {
    MATCHER_CACHE_BYTES = 32 << 20 /* enough for a large schema */
};

/* One sequence's place in the matcher's cache. Zeroed at the start, and copied as plain bytes. */
struct matcher_state {
    uint64_t epoch;
    uint32_t term;
    uint32_t token_count;
};

/* A sequence's generated tokens, without the prompt, and a state that has seen all or only the
 * first few of them. The matcher reads the tokens that the state has not seen, and all of them if
 * it has emptied its cache since. Tokens without bytes are passed over. */
struct matcher_text {
    const token_id *ids;
    size_t count;
    struct matcher_state state;
};

struct matcher;

/* The trie must outlive it; the grammar need not. The cache is emptied between calls, whenever it
 * has grown past `cache_bytes`. */
struct matcher *matcher_create(const struct grammar *grammar, const struct token_trie *trie,
                               size_t cache_bytes);

/* Accepts NULL. */
void matcher_free(struct matcher *matcher);

/* The state of the text with `id` after it. After a token that was not allowed, nothing is. */
struct matcher_state matcher_advance(struct matcher *matcher, const struct matcher_text *text,
                                     token_id id);

/* Whether the text is in the language. */
bool matcher_may_end(struct matcher *matcher, const struct matcher_text *text);

/* Fills `mask`, of token_mask_words(vocabulary_size) words, with the tokens after which the text
 * can still be completed, and the end-of-sequence tokens if it may end here. Returns whether any
 * other than those is allowed. */
bool matcher_mask(struct matcher *matcher, const struct matcher_text *text, uint32_t *mask);

/* Writes up to `capacity` bytes with which every completion of the text starts, and returns how
 * many. They may start or stop inside a character. */
size_t matcher_forced_bytes(struct matcher *matcher, const struct matcher_text *text, char *out,
                            size_t capacity);
