/* A deterministic automaton over bytes, built as it is walked. Its states are terms, and a step is
 * a derivative (Brzozowski, 1964): what may follow once a byte has been read. Not thread-safe.
 *
 * A derivative is kept as a union of stacks in which no two have the same top, like the
 * graph-structured stack of Tomita (1985), so ambiguity does not double it at each byte.
 *
 * Within a list of distinct items, a state remembers their texts. Steps to and from such states are
 * worked out each time, since they seldom come again and tell every byte apart. */
#pragma once

#include "base/number_map.h"
#include "grammar/terms.h"

#define AUTOMATON_UNKNOWN UINT32_MAX

struct automaton_state {
    uint32_t row;     /* where its steps start; row 0 is shared, and knows none */
    uint64_t visited; /* the last search that passed here */
};

struct automaton {
    struct terms *terms;

    /* Bytes that the grammar never tells apart share a class. */
    uint8_t class_of[UINT8_MAX + 1];
    uint16_t class_ends[UINT8_MAX + 1]; /* the byte after each class's last */
    size_t class_count;
    bool may_be_ignored[UINT8_MAX + 1];

    struct automaton_state *states; /* by term; the newest terms may have none yet */
    size_t state_count;
    size_t state_capacity;

    term_id *steps; /* [rows, classes] */
    size_t step_count;
    size_t step_capacity;

    struct number_map novelty; /* the answers of has_new_text, plus one */

    /* Working space. Nested derivatives share `openings` and `results` as stacks. */
    uint64_t search;
    struct term_list pending;
    struct term_list openings;
    struct term_list results;
    struct term_list pairs;
};

/* Starts from a copy of the terms. */
struct automaton *automaton_create(const struct terms *terms);
void automaton_free(struct automaton *automaton);

/* The memory in use, without the spare room of its arrays. */
size_t automaton_bytes(const struct automaton *automaton);

/* Works out a step, and records it. */
term_id automaton_derive(struct automaton *automaton, term_id from, uint8_t byte);

static inline term_id automaton_step(struct automaton *automaton, term_id from, uint8_t byte)
{
    uint32_t row = from < automaton->state_count ? automaton->states[from].row : 0;
    term_id to = automaton->steps[row + automaton->class_of[byte]];
    return to != AUTOMATON_UNKNOWN ? to : automaton_derive(automaton, from, byte);
}

/* The readings of a step that count the byte as part of a distinct item, and those that do not. */
struct split_step {
    term_id counted;
    term_id ignored;
};

struct split_step automaton_split_step(struct automaton *automaton, term_id from, uint8_t byte);

term_id automaton_read(struct automaton *automaton, term_id from, const char *bytes, size_t size);
