#include "grammar/matcher_pool.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/memory.h"

enum {
    MAX_IDLE_MATCHERS = 16
};

struct pool_entry {
    TAILQ_ENTRY(pool_entry) in_pool;
    grammar_compiler *compile;
    struct buffer text;

    struct matcher *matcher; /* NULL when the text does not compile */
    struct error failure;
    size_t borrowers;
};

TAILQ_HEAD(pool_entries, pool_entry);

struct matcher_pool {
    const struct vocabulary *vocabulary;
    size_t vocabulary_size;
    struct token_trie *trie;     /* NULL until the first matcher is made */
    struct pool_entries entries; /* the last borrowed comes first */
};

struct matcher_pool *matcher_pool_create(const struct vocabulary *vocabulary,
                                         size_t vocabulary_size)
{
    struct matcher_pool *pool = memory_allocate(1, sizeof *pool);
    pool->vocabulary = vocabulary;
    pool->vocabulary_size = vocabulary_size;
    TAILQ_INIT(&pool->entries);
    return pool;
}

static void drop_idle(struct matcher_pool *pool, size_t kept)
{
    size_t idle = 0;
    struct pool_entry *next = NULL;
    for (struct pool_entry *entry = TAILQ_FIRST(&pool->entries); entry != NULL; entry = next) {
        next = TAILQ_NEXT(entry, in_pool);
        idle += entry->borrowers == 0;
        if (entry->borrowers == 0 && idle > kept) {
            TAILQ_REMOVE(&pool->entries, entry, in_pool);
            matcher_free(entry->matcher);
            buffer_free(&entry->text);
            free(entry);
        }
    }
}

void matcher_pool_free(struct matcher_pool *pool)
{
    if (pool == NULL) {
        return;
    }

    drop_idle(pool, 0);
    assert(TAILQ_EMPTY(&pool->entries));
    token_trie_free(pool->trie);
    free(pool);
}

size_t matcher_pool_vocabulary_size(const struct matcher_pool *pool)
{
    return pool->vocabulary_size;
}

static bool holds(const struct pool_entry *entry, grammar_compiler *compile,
                  const struct buffer *text)
{
    return entry->compile == compile && entry->text.size == text->size &&
           memcmp(entry->text.data, text->data, entry->text.size) == 0;
}

static struct pool_entry *create_entry(struct matcher_pool *pool, grammar_compiler *compile,
                                       const struct buffer *text)
{
    struct pool_entry *entry = memory_allocate(1, sizeof *entry);
    entry->compile = compile;
    buffer_append(&entry->text, text->data, text->size);

    struct grammar *grammar = compile(text->data, text->size, &entry->failure);
    if (grammar == NULL) {
        return entry;
    }

    if (pool->trie == NULL) {
        pool->trie = token_trie_create(pool->vocabulary, pool->vocabulary_size);
    }
    entry->matcher = matcher_create(grammar, pool->trie, MATCHER_CACHE_BYTES);
    grammar_free(grammar);
    return entry;
}

struct matcher *matcher_pool_borrow(struct matcher_pool *pool, grammar_compiler *compile,
                                    const struct buffer *text, struct error *error)
{
    struct pool_entry *entry = TAILQ_FIRST(&pool->entries);
    while (entry != NULL && !holds(entry, compile, text)) {
        entry = TAILQ_NEXT(entry, in_pool);
    }

    if (entry != NULL) {
        TAILQ_REMOVE(&pool->entries, entry, in_pool);
    } else {
        drop_idle(pool, MAX_IDLE_MATCHERS - 1);
        entry = create_entry(pool, compile, text);
    }
    TAILQ_INSERT_HEAD(&pool->entries, entry, in_pool);

    if (entry->matcher == NULL) {
        *error = entry->failure;
    } else {
        entry->borrowers++;
    }
    return entry->matcher;
}

void matcher_pool_give_back(struct matcher_pool *pool, const struct matcher *matcher)
{
    struct pool_entry *entry = TAILQ_FIRST(&pool->entries);
    while (entry->matcher != matcher) {
        entry = TAILQ_NEXT(entry, in_pool);
    }

    assert(entry->borrowers > 0);
    entry->borrowers--;
    drop_idle(pool, MAX_IDLE_MATCHERS);
}
