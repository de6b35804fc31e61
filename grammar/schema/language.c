#include "grammar/schema/language.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/hash.h"
#include "base/utf8.h"
#include "grammar/characters.h"

enum {
    EDGES_PER_STEP = 8
};

static const uint32_t no_state = UINT32_MAX;

struct language *language_start(struct schema_translation *translation)
{
    struct language *language = memory_allocate(1, sizeof *language);
    language->edges = memory_grow(NULL, &language->edge_capacity, 1, sizeof *language->edges);
    language->older = translation->languages;
    translation->languages = language;
    return language;
}

void language_free_all(struct language *newest)
{
    while (newest != NULL) {
        struct language *older = newest->older;
        free(newest->states);
        free(newest->edges);
        free(newest);
        newest = older;
    }
}

void language_add_state(struct language *language, bool accepts)
{
    language->states = memory_grow(language->states, &language->state_capacity,
                                   language->state_count + 1, sizeof *language->states);
    language->states[language->state_count++] =
        (struct language_state){.first_edge = (uint32_t)language->edge_count, .accepts = accepts};
}

void language_add_edge(struct language *language, uint32_t first, uint32_t last, uint32_t target)
{
    struct language_state *state = &language->states[language->state_count - 1];
    if (state->edge_count > 0) {
        struct language_edge *previous = &language->edges[language->edge_count - 1];
        if (previous->target == target && previous->last + 1 == first) {
            previous->last = last;
            return;
        }
    }

    language->edges = memory_grow(language->edges, &language->edge_capacity,
                                  language->edge_count + 1, sizeof *language->edges);
    language->edges[language->edge_count++] = (struct language_edge){first, last, target};
    state->edge_count++;
}

static bool spend_pass(struct schema_translation *translation, const struct language *language)
{
    return schema_spend(translation,
                        1 + (language->state_count + language->edge_count) / EDGES_PER_STEP);
}

/* Which states lead to one that accepts, to free(). */
static bool *find_live(struct schema_translation *translation, const struct language *language)
{
    bool *live = memory_allocate(language->state_count, sizeof *live);
    for (bool has_grown = true; has_grown && spend_pass(translation, language);) {
        has_grown = false;
        for (size_t state = language->state_count; state-- > 0;) {
            bool is_live = live[state] || language->states[state].accepts;
            for (size_t i = 0; !is_live && i < language->states[state].edge_count; i++) {
                is_live = live[language_edges(language, state)[i].target];
            }
            has_grown |= is_live != live[state];
            live[state] = is_live;
        }
    }
    return live;
}

const struct language *language_finish(struct schema_translation *translation,
                                       struct language *language)
{
    bool *live = find_live(translation, language);
    if (translation->has_failed) {
        language->state_count = 0;
        language->edge_count = 0;
        language_add_state(language, false);
    }

    uint32_t kept = 0;
    for (size_t state = 0; state < language->state_count; state++) {
        const struct language_edge *edges = language_edges(language, state);
        uint32_t first = kept;
        for (size_t i = 0; i < language->states[state].edge_count; i++) {
            if (live[edges[i].target]) {
                language->edges[kept++] = edges[i];
            }
        }
        language->states[state].first_edge = first;
        language->states[state].edge_count = kept - first;
    }
    language->edge_count = kept;
    free(live);
    return language;
}

const struct language *language_of_lengths(struct schema_translation *translation,
                                           struct schema_counts lengths)
{
    struct language *language = language_start(translation);
    bool is_endless = lengths.most == GRAMMAR_UNBOUNDED;
    uint32_t last = is_endless ? lengths.least : lengths.most;

    for (uint32_t count = 0; count <= last && schema_spend(translation, 1); count++) {
        language_add_state(language, count >= lengths.least);
        if (count < last || is_endless) {
            language_add_edge(language, 0, GRAMMAR_MAX_CODE_POINT, count < last ? count + 1 : last);
        }
    }
    return language_finish(translation, language);
}

struct word {
    const char *text;
    size_t size;
};

/* The sorted words from `first` up to `end`, which share their first `offset` bytes. */
struct word_run {
    size_t first;
    size_t end;
    size_t offset;
};

static int compare_words(const void *left, const void *right)
{
    const struct word *a = left;
    const struct word *b = right;
    int order = memcmp(a->text, b->text, size_min(a->size, b->size));
    return order != 0 ? order : (a->size > b->size) - (a->size < b->size);
}

static int32_t character_at(const struct word *word, size_t offset)
{
    return utf8_next(word->text, &offset);
}

const struct language *language_of_words(struct schema_translation *translation,
                                         const json_t *words)
{
    struct word *sorted = memory_allocate(json_array_size(words), sizeof *sorted);
    size_t count = 0;
    size_t bytes = 0;
    for (size_t i = 0; i < json_array_size(words); i++) {
        const json_t *word = json_array_get(words, i);
        if (json_is_string(word)) {
            sorted[count++] = (struct word){json_string_value(word), json_string_length(word)};
            bytes += json_string_length(word);
        }
    }
    qsort(sorted, count, sizeof *sorted, compare_words);

    struct language *language = language_start(translation);
    struct word_run *runs = memory_allocate(bytes + 1, sizeof *runs);
    uint32_t run_count = 1;
    runs[0].end = count;

    for (size_t state = 0; state < run_count; state++) {
        struct word_run run = runs[state];
        size_t at = run.first;
        while (at < run.end && sorted[at].size == run.offset) {
            at++;
        }
        language_add_state(language, at > run.first);

        while (at < run.end) {
            struct word_run next = {.first = at, .offset = run.offset};
            int32_t character = utf8_next(sorted[at].text, &next.offset);
            while (at < run.end && character_at(&sorted[at], run.offset) == character) {
                at++;
            }
            next.end = at;
            language_add_edge(language, (uint32_t)character, (uint32_t)character, run_count);
            runs[run_count++] = next;
        }
    }

    free(runs);
    free(sorted);
    return language_finish(translation, language);
}

/* Where a character leads, or no_state. `last` is lowered to the last one that leads there too. */
static uint32_t follow(const struct language *language, uint32_t state, uint32_t character,
                       uint32_t *last)
{
    if (state == no_state) {
        return no_state;
    }

    const struct language_edge *edges = language_edges(language, state);
    size_t low = 0;
    for (size_t high = language->states[state].edge_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (edges[middle].last < character) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == language->states[state].edge_count) {
        return no_state;
    }

    bool is_inside = edges[low].first <= character;
    *last = (uint32_t)size_min(*last, is_inside ? edges[low].last : edges[low].first - 1);
    return is_inside ? edges[low].target : no_state;
}

static bool accepts(const struct language *language, uint32_t state)
{
    return state != no_state && language->states[state].accepts;
}

static bool holds(bool a, enum language_operation operation, bool b)
{
    if (operation == LANGUAGE_EITHER) {
        return a || b;
    }
    return a && b == (operation == LANGUAGE_BOTH);
}

struct state_pair {
    uint32_t a;
    uint32_t b;
};

const struct language *language_combine(struct schema_translation *translation,
                                        const struct language *a, enum language_operation operation,
                                        const struct language *b)
{
    struct language *language = language_start(translation);
    struct number_map numbers = {0}; /* by pair: its state, from 1 */
    struct state_pair *pairs = memory_allocate(1, sizeof *pairs);
    size_t count = 1;
    size_t capacity = 1;
    number_map_set(&numbers, 0, 1);

    for (size_t state = 0; state < count && schema_spend(translation, 1); state++) {
        struct state_pair from = pairs[state];
        language_add_state(language, holds(accepts(a, from.a), operation, accepts(b, from.b)));

        for (uint32_t first = 0, last = 0; first <= GRAMMAR_MAX_CODE_POINT; first = last + 1) {
            last = GRAMMAR_MAX_CODE_POINT;
            struct state_pair to = {follow(a, from.a, first, &last),
                                    follow(b, from.b, first, &last)};
            bool b_helps = to.b != no_state && operation != LANGUAGE_FIRST_ONLY;
            if (!holds(to.a != no_state, operation, b_helps)) {
                continue;
            }

            uint64_t key = (uint64_t)to.a << 32 | to.b;
            if (number_map_get(&numbers, key) == 0) {
                pairs = memory_grow(pairs, &capacity, count + 1, sizeof *pairs);
                pairs[count++] = to;
                number_map_set(&numbers, key, count);
            }
            language_add_edge(language, first, last, (uint32_t)number_map_get(&numbers, key) - 1);
        }
        schema_spend(translation, language->states[state].edge_count / EDGES_PER_STEP);
    }

    free(pairs);
    number_map_free(&numbers);
    return language_finish(translation, language);
}

/* Makes `merged` the automaton of the groups of states that `groups` does not tell apart, by
 * themselves or by where they lead. Its edges still name the old groups; `next` gets the new. */
static void merge_states(const struct language *language, const uint32_t *groups, uint32_t *next,
                         struct language *merged)
{
    struct number_map numbers = {0};
    merged->state_count = 0;
    merged->edge_count = 0;

    for (size_t state = 0; state < language->state_count; state++) {
        size_t first_edge = merged->edge_count;
        language_add_state(merged, language->states[state].accepts);
        for (size_t i = 0; i < language->states[state].edge_count; i++) {
            struct language_edge edge = language_edges(language, state)[i];
            language_add_edge(merged, edge.first, edge.last, groups[edge.target]);
        }

        size_t edge_bytes = (merged->edge_count - first_edge) * sizeof *merged->edges;
        uint64_t key = hash_bytes(&merged->edges[first_edge], edge_bytes).low +
                       2 * (uint64_t)groups[state] + language->states[state].accepts;
        if (number_map_get(&numbers, key) == 0) {
            number_map_set(&numbers, key, merged->state_count);
        } else {
            merged->state_count--;
            merged->edge_count = first_edge;
        }
        next[state] = (uint32_t)number_map_get(&numbers, key) - 1;
    }
    number_map_free(&numbers);
}

/* Moore (1956). A long chain of states would take as many rounds, and is left as it is. */
const struct language *language_minimize(struct schema_translation *translation,
                                         const struct language *language)
{
    enum {
        MAX_ROUNDS = 24
    };

    struct language *merged = language_start(translation);
    uint32_t *groups = memory_allocate(language->state_count, sizeof *groups);
    uint32_t *next = memory_allocate(language->state_count, sizeof *next);
    bool is_stable = false;

    for (int round = 0; !is_stable && round < MAX_ROUNDS && spend_pass(translation, language);
         round++) {
        merge_states(language, groups, next, merged);
        is_stable = memcmp(groups, next, language->state_count * sizeof *next) == 0;
        memcpy(groups, next, language->state_count * sizeof *next);
    }

    free(groups);
    free(next);
    return is_stable ? merged : language;
}

bool language_is_empty(const struct language *language)
{
    return !language->states[0].accepts && language->states[0].edge_count == 0;
}

bool language_has(const struct language *language, const char *text, size_t size)
{
    uint32_t state = 0;
    for (size_t offset = 0; offset < size && state != no_state;) {
        uint32_t last = 0;
        state = follow(language, state, (uint32_t)utf8_next(text, &offset), &last);
    }
    return accepts(language, state);
}

/* One character of those that lead where the first of the edges does. */
static grammar_node characters_like(struct schema_translation *translation,
                                    const struct language_edge *edges, size_t count)
{
    struct range_set set = {0};
    for (size_t i = 0; i < count; i++) {
        if (edges[i].target == edges[0].target) {
            characters_add(&set, edges[i].first, edges[i].last);
        }
    }
    grammar_node node = schema_characters(translation, &set);
    range_set_free(&set);
    return node;
}

grammar_node *language_nodes(struct schema_translation *translation,
                             const struct language *language)
{
    struct grammar_builder *builder = translation->builder;
    grammar_node *nodes = memory_allocate(language->state_count, sizeof *nodes);
    size_t *reached_from = memory_allocate(language->state_count, sizeof *reached_from);
    grammar_node *branches = memory_allocate(language->edge_count + 1, sizeof *branches);

    for (size_t state = 0; state < language->state_count; state++) {
        nodes[state] = grammar_rule(builder, "text");
    }
    for (size_t state = 0; state < language->state_count && schema_spend(translation, 1); state++) {
        const struct language_edge *edges = language_edges(language, state);
        size_t edge_count = language->states[state].edge_count;
        size_t count = 0;
        if (language->states[state].accepts) {
            branches[count++] = GRAMMAR_EMPTY;
        }

        for (size_t i = 0; i < edge_count; i++) {
            if (reached_from[edges[i].target] != state + 1) {
                reached_from[edges[i].target] = state + 1;
                grammar_node character = characters_like(translation, edges + i, edge_count - i);
                branches[count++] = SEQUENCE(builder, character, nodes[edges[i].target]);
            }
        }
        grammar_define(builder, nodes[state], grammar_choice(builder, branches, count));
    }

    free(branches);
    free(reached_from);
    return nodes;
}

grammar_node language_node(struct schema_translation *translation, const struct language *language)
{
    grammar_node *nodes = language_nodes(translation, language);
    grammar_node start = nodes[0];
    free(nodes);
    return start;
}
