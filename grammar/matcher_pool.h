/* The compiled constraints of one vocabulary, so that items which have the same one share its
 * matcher. It keeps those in use and the few most recently used, and caches compile errors too.
 *
 * One thread at a time uses a pool; its matchers are thread-safe. */
#pragma once

#include "base/buffer.h"
#include "grammar/matcher.h"

struct matcher_pool;

/* The vocabulary must outlive it. It costs nothing until a matcher is wanted. */
struct matcher_pool *matcher_pool_create(const struct vocabulary *vocabulary,
                                         size_t vocabulary_size);

/* Every matcher must have been given back. Accepts NULL. */
void matcher_pool_free(struct matcher_pool *pool);

size_t matcher_pool_vocabulary_size(const struct matcher_pool *pool);

/* Fails as `compile` does. */
struct matcher *matcher_pool_borrow(struct matcher_pool *pool, grammar_compiler *compile,
                                    const struct buffer *text, struct error *error);
void matcher_pool_give_back(struct matcher_pool *pool, const struct matcher *matcher);
