#include "grammar/mask_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "grammar/grammar.h"
#include "grammar/token_mask.h"

enum {
    MAX_TOP_ELEMENTS = 8,
    MAX_SEPARATE_STACKS = 8, /* a state with more is walked once, as a whole */
    CHEAP_STEPS = 1000,      /* a mask that takes fewer is not worth its memory */
};

/* The trie's nodes at which a term may end while a token goes on. */
struct exits {
    uint32_t *nodes;
    size_t count;
    size_t capacity;
    bool known;
};

struct entry {
    uint32_t *mask; /* NULL until known */
    struct exits exits;
};

struct mask_cache {
    struct automaton *automaton;
    const struct token_trie *trie;
    size_t word_count;
    term_id *path; /* [longest token + 1]: a walk's state at each depth */
    size_t steps;  /* taken for the mask being filled */

    struct entry *entries; /* by term */
    size_t entry_count;
    size_t entry_capacity;
    size_t kept_bytes;
};

struct mask_cache *mask_cache_create(struct automaton *automaton, const struct token_trie *trie)
{
    struct mask_cache *cache = memory_allocate(1, sizeof(*cache));
    cache->automaton = automaton;
    cache->trie = trie;
    cache->word_count = token_mask_words(trie->vocabulary_size);
    cache->path = memory_allocate(trie->longest_bytes + 1, sizeof(term_id));
    return cache;
}

void mask_cache_free(struct mask_cache *cache)
{
    for (size_t i = 0; i < cache->entry_count; i++) {
        free(cache->entries[i].mask);
        free(cache->entries[i].exits.nodes);
    }
    free(cache->entries);
    free(cache->path);
    free(cache);
}

size_t mask_cache_bytes(const struct mask_cache *cache)
{
    return cache->kept_bytes + cache->entry_count * sizeof(struct entry);
}

static struct entry *entry_of(struct mask_cache *cache, term_id id)
{
    while (id >= cache->entry_count) {
        cache->entries = memory_grow(cache->entries, &cache->entry_capacity, cache->entry_count + 1,
                                     sizeof(struct entry));
        cache->entries[cache->entry_count++] = (struct entry){0};
    }
    return &cache->entries[id];
}

static void note_exit(const struct mask_cache *cache, struct exits *exits, uint32_t node,
                      term_id state)
{
    if (cache->automaton->terms->all[state].nullable && cache->trie->nodes[node].end > node + 1) {
        exits->nodes = memory_grow(exits->nodes, &exits->capacity, exits->count + 1, sizeof(node));
        exits->nodes[exits->count++] = node;
    }
}

/* Adds the tokens below a node whose remaining bytes can be read from `state`. `exits` may be
 * NULL. */
static void walk(struct mask_cache *cache, uint32_t start, term_id state, uint32_t *mask,
                 struct exits *exits)
{
    const struct token_trie_node *nodes = cache->trie->nodes;
    const token_id *tokens = cache->trie->tokens;
    struct automaton *automaton = cache->automaton;
    term_id *path = cache->path;
    uint32_t end = nodes[start].end;
    size_t steps = 0;

    path[nodes[start].depth] = state;
    for (uint32_t at = start + 1; at < end; steps++) {
        const struct token_trie_node *node = &nodes[at];
        term_id next = automaton_step(automaton, path[node->depth - 1], node->byte);
        if (next == TERM_NOTHING) {
            at = node->end;
            continue;
        }

        path[node->depth] = next;
        for (uint32_t i = node->first_token; i < nodes[at + 1].first_token; i++) {
            token_mask_add(mask, tokens[i]);
        }
        if (exits != NULL) {
            note_exit(cache, exits, at, next);
        }
        at++;
    }
    cache->steps += steps;
}

/* The entry of a term, with its mask and, if asked for, its exits. */
static const struct entry *study(struct mask_cache *cache, term_id top, bool with_exits)
{
    struct entry *entry = entry_of(cache, top);
    if (entry->mask != NULL && (entry->exits.known || !with_exits)) {
        return entry;
    }

    if (entry->mask == NULL) {
        entry->mask = memory_allocate(cache->word_count, sizeof(uint32_t));
        cache->kept_bytes += cache->word_count * sizeof(uint32_t);
    }
    if (with_exits) {
        note_exit(cache, &entry->exits, 0, top);
        entry->exits.known = true;
    }
    size_t steps_before = cache->steps;
    walk(cache, 0, top, entry->mask, with_exits ? &entry->exits : NULL);
    cache->steps = steps_before;
    cache->kept_bytes += entry->exits.capacity * sizeof(uint32_t);
    return entry;
}

/* No token can tell apart counts beyond its own length, so such repeats share their masks. */
static term_id blur_counts(const struct mask_cache *cache, term_id element)
{
    struct term term = cache->automaton->terms->all[element];
    uint32_t beyond = cache->trie->longest_bytes + 1;
    if (term.kind != TERM_REPEAT || term.high < beyond) {
        return element;
    }
    return terms_repeat(cache->automaton->terms, term.head, (uint32_t)size_min(term.low, beyond),
                        GRAMMAR_UNBOUNDED);
}

/* Takes the top off a stack. It ends with the first fixed byte, since few tokens get past one. */
static term_id pop_top(const struct mask_cache *cache, term_id *stack)
{
    struct terms *terms = cache->automaton->terms;
    term_id elements[MAX_TOP_ELEMENTS];
    size_t count = 0;
    bool fixed = false;
    while (*stack != TERM_EMPTY && count < MAX_TOP_ELEMENTS && !fixed) {
        elements[count] = terms_pop_element(terms, stack);
        const struct term *term = &terms->all[elements[count++]];
        fixed = term->kind == TERM_BYTES && term->low == term->high;
    }

    term_id top = TERM_EMPTY;
    while (count > 0) {
        top = terms_sequence(terms, blur_counts(cache, elements[--count]), top);
    }
    return top;
}

static void add_stack(struct mask_cache *cache, term_id stack, uint32_t *mask)
{
    term_id top = pop_top(cache, &stack);
    bool has_more = stack != TERM_EMPTY;
    const struct entry *entry = study(cache, top, has_more);

    size_t word_count = cache->word_count;
    for (size_t i = 0; i < word_count; i++) {
        mask[i] |= entry->mask[i];
    }
    for (size_t i = 0; has_more && i < entry->exits.count; i++) {
        walk(cache, entry->exits.nodes[i], stack, mask, NULL);
    }
}

static size_t count_stacks(const struct terms *terms, term_id state)
{
    size_t count = 0;
    for (; state != TERM_NOTHING; count++) {
        terms_pop_member(terms, &state);
    }
    return count;
}

void mask_cache_fill(struct mask_cache *cache, term_id state, uint32_t *mask)
{
    size_t mask_bytes = cache->word_count * sizeof(*mask);
    if (state < cache->entry_count && cache->entries[state].mask != NULL) {
        memcpy(mask, cache->entries[state].mask, mask_bytes);
        return;
    }

    memset(mask, 0, mask_bytes);
    cache->steps = 0;
    const struct terms *terms = cache->automaton->terms;
    if (count_stacks(terms, state) > MAX_SEPARATE_STACKS) {
        walk(cache, 0, state, mask, NULL);
    } else {
        for (term_id stacks = state; stacks != TERM_NOTHING;) {
            add_stack(cache, terms_pop_member(terms, &stacks), mask);
        }
    }

    if (cache->steps > CHEAP_STEPS && entry_of(cache, state)->mask == NULL) {
        cache->entries[state].mask = memory_copy(mask, mask_bytes);
        cache->kept_bytes += mask_bytes;
    }
}
