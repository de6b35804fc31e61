#include "grammar/mask_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/number_map.h"
#include "grammar/grammar.h"
#include "grammar/plain_text.h"
#include "grammar/token_mask.h"

enum {
    MAX_TOP_ELEMENTS = 8,
    RECENT_STATES = 64,
    MAX_SEPARATE_STACKS = 8,    /* a state with more is walked once, as a whole */
    WORDS_PER_LISTED_TOKEN = 4, /* past this, a mask is quicker to add than a list */
};

/* What an entry holds of one tree, for one term. */
enum entry_kind {
    ENTRY_WHOLE,  /* the tokens that can be read from the term */
    ENTRY_TOP,    /* the same, and its exits */
    ENTRY_BEYOND, /* for a top and what lies below it: the tokens that run from one into the other
                   */
    ENTRY_KIND_COUNT,
};

struct number_list {
    uint32_t *numbers;
    size_t count;
};

struct entry {
    const uint32_t *mask; /* the trie's, or `own_mask`; NULL if the tokens are listed */
    uint32_t *own_mask;
    struct number_list tokens;
    struct number_list exits; /* the nodes at which the term may end while a token goes on */
};

/* The last state that fell in a slot. Its whole mask is kept once it comes twice running. */
struct recent_state {
    term_id state;
    bool has_mask;
    uint32_t *mask; /* NULL until first needed */
};

struct mask_cache {
    struct automaton *automaton;
    const struct token_trie *trie;
    size_t word_count;

    struct number_map places; /* of the entries, plus one, by key_of */
    struct entry *entries;
    size_t entry_count;
    size_t entry_capacity;
    size_t kept_bytes;

    struct recent_state recent[RECENT_STATES];
    bool used_mask; /* whether the last mask was assembled from more than lists */

    /* Working space of the entry being made. */
    term_id *path; /* [longest token + 1]: a walk's state at each depth */
    struct term_list tokens;
    struct term_list exits;
};

struct mask_cache *mask_cache_create(struct automaton *automaton, const struct token_trie *trie)
{
    struct mask_cache *cache = memory_allocate(1, sizeof(*cache));
    cache->automaton = automaton;
    cache->trie = trie;
    cache->word_count = token_mask_words(trie->vocabulary_size);

    size_t longest = size_max(trie->trees[TOKEN_TREE_LONG].longest_bytes, TOKEN_TRIE_SHORT_BYTES);
    cache->path = memory_allocate(longest + 1, sizeof(term_id));
    return cache;
}

void mask_cache_free(struct mask_cache *cache)
{
    for (size_t i = 0; i < cache->entry_count; i++) {
        free(cache->entries[i].own_mask);
        free(cache->entries[i].tokens.numbers);
        free(cache->entries[i].exits.numbers);
    }
    for (size_t i = 0; i < RECENT_STATES; i++) {
        free(cache->recent[i].mask);
    }
    number_map_free(&cache->places);
    free(cache->entries);
    free(cache->path);
    free(cache->tokens.ids);
    free(cache->exits.ids);
    free(cache);
}

size_t mask_cache_bytes(const struct mask_cache *cache)
{
    return cache->kept_bytes + cache->entry_count * sizeof(struct entry) +
           cache->places.capacity * 2 * sizeof(uint64_t);
}

static uint64_t key_of(term_id term, enum token_tree_kind tree, enum entry_kind kind)
{
    return ((uint64_t)term * TOKEN_TREE_COUNT + tree) * ENTRY_KIND_COUNT + kind;
}

/* NULL if there is none. Entries move when one is added. */
static const struct entry *find_entry(const struct mask_cache *cache, uint64_t key)
{
    uint64_t place = number_map_get(&cache->places, key);
    return place == 0 ? NULL : &cache->entries[place - 1];
}

static struct number_list keep_list(struct mask_cache *cache, const struct term_list *list)
{
    size_t bytes = list->count * sizeof(uint32_t);
    cache->kept_bytes += bytes;
    return (struct number_list){bytes == 0 ? NULL : memory_copy(list->ids, bytes), list->count};
}

/* Makes an entry of the working space, which it empties. */
static struct entry *add_entry(struct mask_cache *cache, uint64_t key)
{
    struct entry entry = {.exits = keep_list(cache, &cache->exits)};
    if (cache->tokens.count * WORDS_PER_LISTED_TOKEN <= cache->word_count) {
        entry.tokens = keep_list(cache, &cache->tokens);
    } else {
        entry.own_mask = memory_allocate(cache->word_count, sizeof(uint32_t));
        entry.mask = entry.own_mask;
        cache->kept_bytes += cache->word_count * sizeof(uint32_t);
        for (size_t i = 0; i < cache->tokens.count; i++) {
            token_mask_add(entry.own_mask, (token_id)cache->tokens.ids[i]);
        }
    }
    cache->tokens.count = 0;
    cache->exits.count = 0;

    cache->entries =
        memory_grow(cache->entries, &cache->entry_capacity, cache->entry_count + 1, sizeof(entry));
    cache->entries[cache->entry_count++] = entry;
    number_map_set(&cache->places, key, cache->entry_count);
    return &cache->entries[cache->entry_count - 1];
}

static void note_exit(struct mask_cache *cache, const struct token_tree *tree, uint32_t node,
                      term_id state)
{
    if (cache->automaton->terms->all[state].nullable && tree->nodes[node].end > node + 1) {
        term_list_push(&cache->exits, node);
    }
}

/* Notes the tokens of the nodes from `first` up to `end`. */
static void note_tokens(struct mask_cache *cache, const struct token_tree *tree, uint32_t first,
                        uint32_t end)
{
    for (uint32_t i = tree->nodes[first].first_token; i < tree->nodes[end].first_token; i++) {
        term_list_push(&cache->tokens, (uint32_t)tree->tokens[i]);
    }
}

/* Notes the tokens below a node whose remaining bytes can be read from `state`. They lie in runs,
 * between the branches that cannot be read. */
static void walk(struct mask_cache *cache, const struct token_tree *tree, uint32_t start,
                 term_id state, bool with_exits)
{
    const struct token_trie_node *nodes = tree->nodes;
    struct automaton *automaton = cache->automaton;
    term_id *path = cache->path;
    uint32_t end = nodes[start].end;
    uint32_t run_start = start + 1;

    path[nodes[start].depth] = state;
    for (uint32_t at = start + 1; at < end;) {
        const struct token_trie_node *node = &nodes[at];
        term_id next = automaton_step(automaton, path[node->depth - 1], node->byte);
        if (next == TERM_NOTHING) {
            note_tokens(cache, tree, run_start, at);
            at = node->end;
            run_start = at;
            continue;
        }

        path[node->depth] = next;
        if (with_exits) {
            note_exit(cache, tree, at, next);
        }
        at++;
    }
    note_tokens(cache, tree, run_start, end);
}

/* The mask of the plain tokens, if their length alone decides them; otherwise NULL. */
static const uint32_t *find_plain_mask(const struct mask_cache *cache, term_id top, bool has_more)
{
    size_t most = cache->trie->trees[TOKEN_TREE_PLAIN].longest_bytes;
    struct plain_reach reach;
    if (most == 0 || !plain_text_reach(cache->automaton, top, most, &reach)) {
        return NULL;
    }

    bool may_run_on = has_more && reach.may_end && reach.characters < most;
    return may_run_on ? NULL : cache->trie->plain_masks[reach.characters];
}

static const struct entry *study_top(struct mask_cache *cache, enum token_tree_kind kind,
                                     term_id top, bool has_more)
{
    uint64_t key = key_of(top, kind, has_more ? ENTRY_TOP : ENTRY_WHOLE);
    const struct entry *known = find_entry(cache, key);
    if (known != NULL) {
        return known;
    }

    const uint32_t *plain = kind == TOKEN_TREE_PLAIN ? find_plain_mask(cache, top, has_more) : NULL;
    if (plain != NULL) {
        struct entry *entry = add_entry(cache, key);
        entry->mask = plain;
        return entry;
    }

    const struct token_tree *tree = &cache->trie->trees[kind];
    if (has_more) {
        note_exit(cache, tree, 0, top);
    }
    walk(cache, tree, 0, top, has_more);
    return add_entry(cache, key);
}

static const struct entry *study_beyond(struct mask_cache *cache, enum token_tree_kind kind,
                                        term_id top, term_id below, struct number_list exits)
{
    uint64_t key = key_of(terms_sequence(cache->automaton->terms, top, below), kind, ENTRY_BEYOND);
    const struct entry *known = find_entry(cache, key);
    if (known != NULL) {
        return known;
    }

    for (size_t i = 0; i < exits.count; i++) {
        walk(cache, &cache->trie->trees[kind], exits.numbers[i], below, false);
    }
    return add_entry(cache, key);
}

/* No token can tell apart counts beyond its own length, so such repeats share their masks. */
static term_id blur_counts(struct terms *terms, term_id element, uint32_t longest_bytes)
{
    struct term term = terms->all[element];
    uint32_t beyond = longest_bytes + 1;
    if (term.kind != TERM_REPEAT || term.high < beyond) {
        return element;
    }
    return terms_repeat(terms, term.head, (uint32_t)size_min(term.low, beyond), GRAMMAR_UNBOUNDED);
}

/* Takes the top off a stack. It ends with the first fixed byte, since few tokens get past one. */
static term_id pop_top(struct terms *terms, term_id *stack, uint32_t longest_bytes)
{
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
        top = terms_sequence(terms, blur_counts(terms, elements[--count], longest_bytes), top);
    }
    return top;
}

static void add_tokens(struct mask_cache *cache, const struct entry *entry, uint32_t *mask)
{
    if (entry->mask != NULL) {
        token_mask_add_all(mask, entry->mask, cache->word_count);
        cache->used_mask = true;
    }
    for (size_t i = 0; i < entry->tokens.count; i++) {
        token_mask_add(mask, (token_id)entry->tokens.numbers[i]);
    }
}

static void add_stack(struct mask_cache *cache, enum token_tree_kind kind, term_id stack,
                      uint32_t *mask)
{
    term_id top = pop_top(cache->automaton->terms, &stack, cache->trie->trees[kind].longest_bytes);
    const struct entry *entry = study_top(cache, kind, top, stack != TERM_EMPTY);
    add_tokens(cache, entry, mask);
    if (entry->exits.count > 0) {
        add_tokens(cache, study_beyond(cache, kind, top, stack, entry->exits), mask);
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

static void assemble(struct mask_cache *cache, term_id state, uint32_t *mask)
{
    memset(mask, 0, cache->word_count * sizeof(*mask));
    const struct terms *terms = cache->automaton->terms;
    bool is_whole = count_stacks(terms, state) > MAX_SEPARATE_STACKS;

    for (enum token_tree_kind kind = 0; kind < TOKEN_TREE_COUNT; kind++) {
        if (is_whole) {
            add_tokens(cache, study_top(cache, kind, state, false), mask);
            continue;
        }
        for (term_id stacks = state; stacks != TERM_NOTHING;) {
            add_stack(cache, kind, terms_pop_member(terms, &stacks), mask);
        }
    }
}

/* A mask made only of lists is assembled as quickly as it is copied. */
static void note_recent(struct mask_cache *cache, struct recent_state *recent, term_id state,
                        const uint32_t *mask)
{
    recent->has_mask = recent->state == state && cache->used_mask;
    recent->state = state;
    if (!recent->has_mask) {
        return;
    }

    if (recent->mask == NULL) {
        recent->mask = memory_allocate(cache->word_count, sizeof(*mask));
        cache->kept_bytes += cache->word_count * sizeof(*mask);
    }
    memcpy(recent->mask, mask, cache->word_count * sizeof(*mask));
}

void mask_cache_fill(struct mask_cache *cache, term_id state, uint32_t *mask)
{
    struct recent_state *recent = &cache->recent[state % RECENT_STATES];
    if (recent->has_mask && recent->state == state) {
        memcpy(mask, recent->mask, cache->word_count * sizeof(*mask));
        return;
    }

    cache->used_mask = false;
    assemble(cache, state, mask);
    note_recent(cache, recent, state, mask);
}
