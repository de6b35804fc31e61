/* Thompson's construction (1968), and then the subset construction. */
#include "grammar/schema/patterns.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/hash.h"

enum {
    FINAL_PLACE = 0,
    MAX_STATES = 20000,
    PLACES_PER_STEP = 16,
};

/* With `characters`, one of them leads to `next`. Without, `next` and `other` are reached freely.
 */
struct place {
    const struct range_set *characters;
    uint32_t next;
    uint32_t other;
    size_t last_search;
};

struct place_list {
    uint32_t *ids;
    size_t count;
    size_t capacity;
};

struct construction {
    struct schema_translation *translation;
    struct place *places;
    size_t place_count;
    size_t place_capacity;

    struct place_list *subsets; /* by state */
    size_t subset_count;
    size_t subset_capacity;
    struct number_map numbers; /* by a subset's hash: its state, from 1 */

    struct place_list pending;
    size_t search;
};

static void push(struct place_list *list, uint32_t id)
{
    list->ids = memory_grow(list->ids, &list->capacity, list->count + 1, sizeof id);
    list->ids[list->count++] = id;
}

static uint32_t add_place(struct construction *work, const struct range_set *characters,
                          uint32_t next, uint32_t other)
{
    work->places = memory_grow(work->places, &work->place_capacity, work->place_count + 1,
                               sizeof *work->places);
    work->places[work->place_count] = (struct place){characters, next, other, 0};
    return (uint32_t)work->place_count++;
}

/* The place from which a match of the node leads to `next`. */
static uint32_t place_before(struct construction *work, const struct regex_node *node,
                             uint32_t next);

static uint32_t before_repeat(struct construction *work, const struct regex_node *node,
                              uint32_t next)
{
    const struct regex_node *body = node->children[0];
    uint32_t start = next;
    if (node->most == GRAMMAR_UNBOUNDED) {
        start = add_place(work, NULL, next, next);
        uint32_t again = place_before(work, body, start);
        work->places[start].other = again;
    } else {
        for (uint32_t i = node->least; i < node->most && !work->translation->has_failed; i++) {
            start = add_place(work, NULL, place_before(work, body, start), next);
        }
    }

    for (uint32_t i = 0; i < node->least && !work->translation->has_failed; i++) {
        start = place_before(work, body, start);
    }
    return start;
}

static uint32_t place_before(struct construction *work, const struct regex_node *node,
                             uint32_t next)
{
    if (!schema_spend(work->translation, 1)) {
        return next;
    }
    if (node->kind == REGEX_CHARACTER) {
        return add_place(work, &node->characters, next, next);
    }
    if (node->kind == REGEX_REPEAT) {
        return before_repeat(work, node, next);
    }

    uint32_t start = next;
    for (size_t i = node->child_count; i > 0; i--) {
        if (node->kind == REGEX_CHOICE && i < node->child_count) {
            start = add_place(work, NULL, place_before(work, node->children[i - 1], next), start);
        } else {
            start = place_before(work, node->children[i - 1], start);
        }
    }
    return start;
}

static int compare_ids(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* The state for the pending places, and those that they reach freely. */
static uint32_t settle(struct construction *work)
{
    struct place_list subset = {0};
    size_t visits = 0;
    work->search++;

    for (; work->pending.count > 0; visits++) {
        uint32_t id = work->pending.ids[--work->pending.count];
        struct place *place = &work->places[id];
        if (place->last_search == work->search) {
            continue;
        }
        place->last_search = work->search;

        if (place->characters != NULL) {
            push(&subset, id);
        } else {
            push(&work->pending, place->next);
            push(&work->pending, place->other);
        }
    }
    schema_spend(work->translation, visits / PLACES_PER_STEP);

    if (subset.count > 1) {
        qsort(subset.ids, subset.count, sizeof *subset.ids, compare_ids);
    }
    uint64_t key = hash_bytes(subset.ids, subset.count * sizeof *subset.ids).low;
    if (number_map_get(&work->numbers, key) == 0) {
        work->subsets = memory_grow(work->subsets, &work->subset_capacity, work->subset_count + 1,
                                    sizeof subset);
        work->subsets[work->subset_count++] = subset;
        number_map_set(&work->numbers, key, work->subset_count);
    } else {
        free(subset.ids);
    }
    return (uint32_t)number_map_get(&work->numbers, key) - 1;
}

static void add_state(struct construction *work, struct place_list subset,
                      struct language *language)
{
    language_add_state(language, subset.count > 0 && subset.ids[0] == FINAL_PLACE);

    /* Every place treats the characters of a span alike. */
    struct range span = {0};
    while (span.end <= GRAMMAR_MAX_CODE_POINT &&
           schema_spend(work->translation, subset.count / PLACES_PER_STEP)) {
        span = (struct range){span.end, GRAMMAR_MAX_CODE_POINT + 1};
        for (size_t i = 0; i < subset.count; i++) {
            const struct place *place = &work->places[subset.ids[i]];
            struct range run;
            if (!range_set_first_run(place->characters, span, &run)) {
                continue;
            }
            if (run.begin == span.begin) {
                push(&work->pending, place->next);
            }
            span.end = run.begin == span.begin ? run.end : run.begin;
        }

        if (work->pending.count > 0) {
            language_add_edge(language, (uint32_t)span.begin, (uint32_t)span.end - 1, settle(work));
        }
    }
}

static void determinize(struct construction *work, struct schema_pattern pattern,
                        const struct regex_node *tree, struct language *language)
{
    static const struct range_set no_characters = {0};
    add_place(work, &no_characters, FINAL_PLACE, FINAL_PLACE);
    push(&work->pending, place_before(work, tree, FINAL_PLACE));
    settle(work);

    for (size_t state = 0; state < work->subset_count && schema_spend(work->translation, 1);
         state++) {
        add_state(work, work->subsets[state], language);
        if (work->subset_count > MAX_STATES) {
            schema_refuse(work->translation, pattern.schema, pattern.keyword,
                          "too large to combine with other keywords: the limit is %d states",
                          MAX_STATES);
        }
    }
}

struct regex_node *schema_pattern_parse(struct schema_translation *translation,
                                        struct schema_pattern pattern)
{
    if (!schema_spend(translation, strlen(pattern.text))) {
        return NULL;
    }

    struct error fault;
    struct regex_node *tree = regex_parse(pattern.text, strlen(pattern.text), REGEX_SEARCH, &fault);
    if (tree == NULL) {
        schema_refuse(translation, pattern.schema, pattern.keyword, "%s", fault.message);
    }
    return tree;
}

static const struct language *find_matches(struct schema_translation *translation,
                                           struct schema_pattern pattern)
{
    struct language *language = language_start(translation);
    struct construction work = {.translation = translation};
    struct regex_node *tree = schema_pattern_parse(translation, pattern);
    if (tree != NULL) {
        determinize(&work, pattern, tree, language);
    }

    for (size_t i = 0; i < work.subset_count; i++) {
        free(work.subsets[i].ids);
    }
    free(work.subsets);
    free(work.places);
    free(work.pending.ids);
    number_map_free(&work.numbers);
    regex_free(tree);
    return language_minimize(translation, language_finish(translation, language));
}

/* Whether it has a class such as \w, or a flag. */
static bool varies_beyond_ascii(const char *pattern)
{
    for (const char *at = strstr(pattern, "(?"); at != NULL; at = strstr(at + 2, "(?")) {
        if (at[2] != ':') {
            return true;
        }
    }
    for (const char *at = strchr(pattern, '\\'); at != NULL && at[1] != '\0';
         at = strchr(at + 2, '\\')) {
        if (strchr("dDwWsSpP", at[1]) != NULL) {
            return true;
        }
    }
    return false;
}

static const struct language *find_misses(struct schema_translation *translation,
                                          struct schema_pattern pattern)
{
    /* The texts on which dialects agree. In some, $ also matches before a line break. */
    struct language *agreed = language_start(translation);
    language_add_state(agreed, true);
    language_add_edge(agreed, ' ', varies_beyond_ascii(pattern.text) ? '~' : GRAMMAR_MAX_CODE_POINT,
                      0);

    return language_combine(translation, language_finish(translation, agreed), LANGUAGE_FIRST_ONLY,
                            schema_pattern_matches(translation, pattern));
}

static const struct language *remembered(struct schema_translation *translation,
                                         struct schema_pattern pattern, bool misses)
{
    char *key = memory_format("%s %s", misses ? "misses" : "matches", pattern.text);
    const struct language *language = schema_recall_language(translation, key);
    if (language == NULL) {
        language = misses ? find_misses(translation, pattern) : find_matches(translation, pattern);
        schema_remember_language(translation, key, language);
    }
    free(key);
    return language;
}

const struct language *schema_pattern_matches(struct schema_translation *translation,
                                              struct schema_pattern pattern)
{
    return remembered(translation, pattern, false);
}

const struct language *schema_pattern_misses(struct schema_translation *translation,
                                             struct schema_pattern pattern)
{
    return remembered(translation, pattern, true);
}
