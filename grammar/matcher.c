#include "grammar/matcher.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "grammar/compiled.h"
#include "grammar/distinct_mask.h"

struct matcher {
    struct grammar grammar;
    const struct token_trie *trie;
    size_t cache_bytes;

    pthread_mutex_t mutex; /* guards the rest */
    uint64_t epoch;        /* counts the caches made, so that none has a zeroed state's */
    struct automaton *automaton;
    struct mask_cache *masks;
    struct distinct_mask *distinct_masks;
    size_t empty_bytes;
};

static void create_cache(struct matcher *matcher)
{
    matcher->epoch++;
    matcher->automaton = automaton_create(matcher->grammar.terms);
    matcher->masks = mask_cache_create(matcher->automaton, matcher->trie);
    matcher->distinct_masks =
        distinct_mask_create(matcher->automaton, matcher->masks, matcher->trie);
    matcher->empty_bytes = automaton_bytes(matcher->automaton);
}

static void free_cache(struct matcher *matcher)
{
    distinct_mask_free(matcher->distinct_masks);
    mask_cache_free(matcher->masks);
    automaton_free(matcher->automaton);
}

struct matcher *matcher_create(const struct grammar *grammar, const struct token_trie *trie,
                               size_t cache_bytes)
{
    struct matcher *matcher = memory_allocate(1, sizeof(*matcher));
    matcher->grammar = (struct grammar){.terms = terms_copy(grammar->terms), .root = grammar->root};
    matcher->trie = trie;
    matcher->cache_bytes = cache_bytes;
    pthread_mutex_init(&matcher->mutex, NULL);
    create_cache(matcher);
    return matcher;
}

void matcher_free(struct matcher *matcher)
{
    if (matcher == NULL) {
        return;
    }
    free_cache(matcher);
    terms_free(matcher->grammar.terms);
    pthread_mutex_destroy(&matcher->mutex);
    free(matcher);
}

static term_id read_token(struct matcher *matcher, term_id from, token_id id)
{
    const struct vocabulary *vocabulary = matcher->trie->vocabulary;
    size_t size = 0;
    const char *bytes = vocabulary->token_bytes(vocabulary, id, &size);
    return automaton_read(matcher->automaton, from, bytes, size);
}

/* Takes the lock, and returns what may follow the text. */
static term_id enter(struct matcher *matcher, const struct matcher_text *text)
{
    assert(text->state.token_count <= text->count);
    pthread_mutex_lock(&matcher->mutex);

    size_t used_bytes = automaton_bytes(matcher->automaton) + mask_cache_bytes(matcher->masks) +
                        distinct_mask_bytes(matcher->distinct_masks);
    if (used_bytes - matcher->empty_bytes > matcher->cache_bytes) {
        free_cache(matcher);
        create_cache(matcher);
    }

    bool is_current = text->state.epoch == matcher->epoch;
    term_id rest = is_current ? text->state.term : matcher->grammar.root;
    for (size_t i = is_current ? text->state.token_count : 0; i < text->count; i++) {
        rest = read_token(matcher, rest, text->ids[i]);
    }
    return rest;
}

static void leave(struct matcher *matcher)
{
    pthread_mutex_unlock(&matcher->mutex);
}

static bool may_end(const struct matcher *matcher, term_id rest)
{
    return matcher->automaton->terms->all[rest].nullable;
}

struct matcher_state matcher_advance(struct matcher *matcher, const struct matcher_text *text,
                                     token_id id)
{
    term_id rest = read_token(matcher, enter(matcher, text), id);
    struct matcher_state state = {
        .epoch = matcher->epoch,
        .term = rest,
        .token_count = (uint32_t)text->count + 1,
    };
    leave(matcher);
    return state;
}

bool matcher_may_end(struct matcher *matcher, const struct matcher_text *text)
{
    bool complete = may_end(matcher, enter(matcher, text));
    leave(matcher);
    return complete;
}

bool matcher_mask(struct matcher *matcher, const struct matcher_text *text, uint32_t *mask)
{
    term_id rest = enter(matcher, text);
    bool complete = may_end(matcher, rest);
    distinct_mask_fill(matcher->distinct_masks, rest, mask);
    leave(matcher);

    bool may_go_on = !token_mask_is_empty(mask, token_mask_words(matcher->trie->vocabulary_size));
    const struct token_list *eos_ids = &matcher->trie->vocabulary->eos_ids;
    for (size_t i = 0; complete && i < eos_ids->count; i++) {
        assert((size_t)eos_ids->ids[i] < matcher->trie->vocabulary_size);
        token_mask_add(mask, eos_ids->ids[i]);
    }
    return may_go_on;
}

/* False unless exactly one byte can be read. */
static bool find_only_byte(struct automaton *automaton, term_id rest, uint8_t *out)
{
    size_t count = 0;
    for (size_t byte = 0; byte <= UINT8_MAX && count < 2; byte++) {
        if (automaton_step(automaton, rest, (uint8_t)byte) != TERM_NOTHING) {
            *out = (uint8_t)byte;
            count++;
        }
    }
    return count == 1;
}

size_t matcher_forced_bytes(struct matcher *matcher, const struct matcher_text *text, char *out,
                            size_t capacity)
{
    term_id rest = enter(matcher, text);
    size_t size = 0;
    uint8_t byte = 0;
    while (size < capacity && !may_end(matcher, rest) &&
           find_only_byte(matcher->automaton, rest, &byte)) {
        out[size++] = (char)byte;
        rest = automaton_step(matcher->automaton, rest, byte);
    }
    leave(matcher);
    return size;
}
