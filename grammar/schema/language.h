/* Regular languages of code points, as deterministic automata that can be intersected, subtracted
 * and turned into grammar nodes. They belong to the translation, and count towards its steps: after
 * a failure, every result is the empty language. */
#pragma once

#include "grammar/schema/translation.h"

struct language_edge {
    uint32_t first; /* both ends count */
    uint32_t last;
    uint32_t target;
};

struct language_state {
    uint32_t first_edge;
    uint32_t edge_count; /* they are sorted, and do not overlap */
    bool accepts;
};

/* State 0 is the start. Once finished, every edge leads towards a state that accepts. */
struct language {
    struct language_state *states;
    size_t state_count;
    size_t state_capacity;

    struct language_edge *edges;
    size_t edge_count;
    size_t edge_capacity;

    struct language *older; /* in the translation's list */
};

enum language_operation {
    LANGUAGE_BOTH,
    LANGUAGE_EITHER,
    LANGUAGE_FIRST_ONLY,
};

/* To make one: start it, add each state followed by its edges in order, and finish it. */
struct language *language_start(struct schema_translation *translation);
void language_add_state(struct language *language, bool accepts);
void language_add_edge(struct language *language, uint32_t first, uint32_t last, uint32_t target);
const struct language *language_finish(struct schema_translation *translation,
                                       struct language *language);

/* Frees a language and all that are older. */
void language_free_all(struct language *newest);

/* The texts of a length within the bounds. */
const struct language *language_of_lengths(struct schema_translation *translation,
                                           struct schema_counts lengths);

/* The strings of a JSON array, whose other members are passed over. */
const struct language *language_of_words(struct schema_translation *translation,
                                         const json_t *words);

const struct language *language_combine(struct schema_translation *translation,
                                        const struct language *a, enum language_operation operation,
                                        const struct language *b);

/* The same language with the fewest states. */
const struct language *language_minimize(struct schema_translation *translation,
                                         const struct language *language);

bool language_is_empty(const struct language *language);

/* The text is valid UTF-8. */
bool language_has(const struct language *language, const char *text, size_t size);

/* For each state, the node of what may follow it, spelled as in a JSON string. To free(). */
grammar_node *language_nodes(struct schema_translation *translation,
                             const struct language *language);

/* That of the start. */
grammar_node language_node(struct schema_translation *translation, const struct language *language);

static inline const struct language_edge *language_edges(const struct language *language,
                                                         size_t state)
{
    return &language->edges[language->states[state].first_edge];
}
