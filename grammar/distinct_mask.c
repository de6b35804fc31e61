#include "grammar/distinct_mask.h"

#include <stdlib.h>

#include "base/memory.h"
#include "grammar/text_count.h"
#include "grammar/text_set.h"
#include "grammar/token_mask.h"

enum {
    MAX_START_ELEMENTS = 8,
    MAX_COUNTING_STEPS = 1024,
};

struct distinct_mask {
    struct automaton *automaton;
    struct mask_cache *cache;
    const struct token_trie *trie;
    struct number_map forgotten; /* the answers of `forget` */

    /* Working space. */
    uint32_t *sure;        /* the tokens that need not be tried */
    struct term_list sets; /* what lies ahead in the used texts of each item being read */
};

struct distinct_mask *distinct_mask_create(struct automaton *automaton, struct mask_cache *cache,
                                           const struct token_trie *trie)
{
    struct distinct_mask *masker = memory_allocate(1, sizeof *masker);
    *masker = (struct distinct_mask){.automaton = automaton, .cache = cache, .trie = trie};
    masker->sure = memory_allocate(token_mask_words(trie->vocabulary_size), sizeof(uint32_t));
    return masker;
}

void distinct_mask_free(struct distinct_mask *masker)
{
    number_map_free(&masker->forgotten);
    free(masker->sure);
    free(masker->sets.ids);
    free(masker);
}

size_t distinct_mask_bytes(const struct distinct_mask *masker)
{
    return masker->forgotten.capacity * 2 * sizeof(uint64_t);
}

/* False where a walk of the tokens would make a new state for each. */
static bool suits_cache(const struct term *term)
{
    return !term->remembers && !term->opens_list;
}

/* Each stack of a union, with `below` under it. The result stays flat, as masks are cached by the
 * elements on top. */
static term_id put_on(struct terms *terms, term_id stacks, term_id below)
{
    struct term term = terms->all[stacks];
    if (term.kind == TERM_UNION) {
        term_id first = put_on(terms, term.head, below);
        return terms_union(terms, first, put_on(terms, term.tail, below));
    }

    term_id elements[MAX_START_ELEMENTS];
    size_t count = 0;
    while (terms->all[stacks].kind == TERM_SEQUENCE && count < MAX_START_ELEMENTS) {
        elements[count++] = terms_pop_element(terms, &stacks);
    }
    term_id whole = terms_sequence(terms, stacks, below);
    while (count > 0) {
        whole = terms_sequence(terms, elements[--count], whole);
    }
    return whole;
}

static term_id forget(struct distinct_mask *masker, term_id id);

/* Any member, and then a list that knows nothing of it. */
static term_id forget_list(struct terms *terms, term_id distinct)
{
    term_id others = terms_distinct_others(terms, distinct, TERM_NOTHING);
    term_id lists = TERM_NOTHING;
    for (term_id members = terms_distinct_members(terms, distinct); members != TERM_NOTHING;) {
        term_id item = terms_pop_member(terms, &members);
        term_id rest = terms_sequence(terms, terms_pop_member(terms, &members), others);
        lists = terms_union(terms, put_on(terms, item, rest), lists);
    }
    return lists;
}

static term_id forget_parts(struct distinct_mask *masker, term_id id)
{
    struct terms *terms = masker->automaton->terms;
    struct term term = terms->all[id];
    if (term.kind == TERM_DISTINCT) {
        return forget_list(terms, id);
    }

    term_id head = forget(masker, term.head);
    if (term.kind == TERM_ITEM) {
        term_id others = terms_distinct_others(terms, term.tail, TERM_NOTHING);
        return put_on(terms, head, terms_sequence(terms, term.high, others));
    }

    term_id tail = forget(masker, term.tail);
    if (term.kind == TERM_SEQUENCE) {
        return put_on(terms, head, tail);
    }
    return term.kind == TERM_UNION ? terms_union(terms, head, tail)
                                   : terms_choice(terms, head, tail);
}

/* A wider language, in which the items so far may come again. */
static term_id forget(struct distinct_mask *masker, term_id id)
{
    struct term term = masker->automaton->terms->all[id];
    if (suits_cache(&term)) {
        return id;
    }

    if (number_map_get(&masker->forgotten, id) == 0) {
        term_id wider = forget_parts(masker, id);
        number_map_set(&masker->forgotten, id, wider);
    }
    return (term_id)number_map_get(&masker->forgotten, id);
}

/* The elements on top of a stack, up to the first that does not suit the cache. */
static term_id leading_elements(struct terms *terms, term_id stack)
{
    term_id elements[MAX_START_ELEMENTS];
    size_t count = 0;
    while (count < MAX_START_ELEMENTS && stack != TERM_EMPTY) {
        term_id element = terms_pop_element(terms, &stack);
        if (!suits_cache(&terms->all[element])) {
            break;
        }
        elements[count++] = element;
    }

    term_id start = TERM_EMPTY;
    while (count > 0) {
        start = terms_sequence(terms, elements[--count], start);
    }
    return start;
}

/* Whether the item is new however it ends, and one of its other endings is left for the next. */
static bool is_sure_to_leave_another(struct automaton *automaton, struct term item)
{
    const struct terms *terms = automaton->terms;
    if (terms->all[item.head].remembers || terms->all[item.tail].high == 1 ||
        text_path_ahead(terms, item.low) != TERM_NOTHING) {
        return false;
    }

    size_t steps_left = MAX_COUNTING_STEPS;
    return text_count_reaches(automaton, item.head, 2, &steps_left);
}

/* A language that remembers nothing, and whose beginnings the state can all read, unless they begin
 * a text of one of `sets`, which this adds to. */
static term_id find_start(struct distinct_mask *masker, term_id state)
{
    struct terms *terms = masker->automaton->terms;
    struct term term = terms->all[state];
    if (suits_cache(&term)) {
        return state;
    }

    switch (term.kind) {
    case TERM_ITEM:
        if (is_sure_to_leave_another(masker->automaton, term)) {
            term_id separator = terms_distinct_separator(terms, term.tail);
            return put_on(terms, term.head, terms_sequence(terms, term.high, separator));
        }
        term_list_push(&masker->sets, text_path_ahead(terms, term.low));
        return find_start(masker, term.head);
    case TERM_DISTINCT:
        term_list_push(&masker->sets, term.tail);
        return terms_distinct_items(terms, state);
    case TERM_SEQUENCE:
        if (term.head == TERM_IGNORED) {
            return find_start(masker, term.tail);
        }
        return suits_cache(&terms->all[term.head]) ? leading_elements(terms, state)
                                                   : find_start(masker, term.head);
    default: {
        term_id head = find_start(masker, term.head);
        return terms_choice(terms, head, find_start(masker, term.tail));
    }
    }
}

/* Takes from the sure tokens those below a node whose other bytes may begin a text of the set. */
static void doubt_beginnings(struct distinct_mask *masker, const struct token_tree *tree,
                             uint32_t parent, term_id set)
{
    const struct token_trie_node *nodes = tree->nodes;
    for (uint32_t i = nodes[parent].first_token; i < nodes[parent + 1].first_token; i++) {
        token_mask_remove(masker->sure, tree->tokens[i]);
    }

    for (uint32_t child = parent + 1; child < nodes[parent].end; child = nodes[child].end) {
        term_id after = text_set_after(masker->automaton->terms, set, nodes[child].byte);
        if (after != TERM_NOTHING) {
            doubt_beginnings(masker, tree, child, after);
        }
        if (masker->automaton->may_be_ignored[nodes[child].byte]) {
            doubt_beginnings(masker, tree, child, set);
        }
    }
}

static void find_sure_tokens(struct distinct_mask *masker, term_id state)
{
    masker->sets.count = 0;
    mask_cache_fill(masker->cache, find_start(masker, state), masker->sure);

    for (size_t i = 0; i < masker->sets.count; i++) {
        term_id set = masker->sets.ids[i];
        for (size_t kind = 0; kind < TOKEN_TREE_COUNT && set != TERM_NOTHING; kind++) {
            doubt_beginnings(masker, &masker->trie->trees[kind], 0, set);
        }
    }
}

static bool can_read(const struct distinct_mask *masker, term_id state, token_id id)
{
    const struct vocabulary *vocabulary = masker->trie->vocabulary;
    size_t size = 0;
    const char *bytes = vocabulary->token_bytes(vocabulary, id, &size);
    return automaton_read(masker->automaton, state, bytes, size) != TERM_NOTHING;
}

void distinct_mask_fill(struct distinct_mask *masker, term_id state, uint32_t *mask)
{
    term_id wider = forget(masker, state);
    mask_cache_fill(masker->cache, wider, mask);
    if (wider == state) {
        return;
    }

    find_sure_tokens(masker, state);

    for (size_t word = 0; word < token_mask_words(masker->trie->vocabulary_size); word++) {
        for (uint32_t bits = mask[word] & ~masker->sure[word]; bits != 0; bits &= bits - 1) {
            token_id id = (token_id)(word * TOKEN_MASK_WORD_BITS) + __builtin_ctz(bits);
            if (!can_read(masker, state, id)) {
                token_mask_remove(mask, id);
            }
        }
    }
}
