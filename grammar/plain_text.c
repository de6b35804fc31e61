#include "grammar/plain_text.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/number_map.h"
#include "base/utf8.h"

enum {
    MAX_CHARACTER_BYTES = 4,
    MAX_STATES = 512, /* past this, walking the tokens costs less */
};

struct byte_range {
    uint8_t low;
    uint8_t high; /* 0 ends a list */
};

/* The plain characters, as UTF-8. */
static const struct byte_range encodings[][MAX_CHARACTER_BYTES + 1] = {
    {{' ', '"' - 1}},
    {{'"' + 1, '\\' - 1}},
    {{'\\' + 1, 0x7F}},
    {{0xC2, 0xDF}, {0x80, 0xBF}},
    {{0xE0, 0xE0}, {0xA0, 0xBF}, {0x80, 0xBF}},
    {{0xE1, 0xEC}, {0x80, 0xBF}, {0x80, 0xBF}},
    {{0xED, 0xED}, {0x80, 0x9F}, {0x80, 0xBF}},
    {{0xEE, 0xEF}, {0x80, 0xBF}, {0x80, 0xBF}},
    {{0xF0, 0xF0}, {0x90, 0xBF}, {0x80, 0xBF}, {0x80, 0xBF}},
    {{0xF1, 0xF3}, {0x80, 0xBF}, {0x80, 0xBF}, {0x80, 0xBF}},
    {{0xF4, 0xF4}, {0x80, 0x8F}, {0x80, 0xBF}, {0x80, 0xBF}},
};

/* Breadth first, a character at a time. */
struct search {
    struct automaton *automaton;
    struct term_list states;   /* in the order found */
    struct number_map lengths; /* of the shortest text that leads to each, plus one */
    size_t length;             /* of the texts being tried */

    bool some_fit; /* of those texts */
    bool some_fail;
    bool lengths_mix; /* whether texts of two lengths lead to one state */
};

bool plain_text_is(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if ((uint8_t)bytes[i] < ' ' || bytes[i] == '"' || bytes[i] == '\\') {
            return false;
        }
    }
    return utf8_is_valid(bytes, size);
}

static void arrive(struct search *search, term_id state)
{
    search->some_fit = true;
    uint64_t known = number_map_get(&search->lengths, state);
    if (known == 0) {
        number_map_set(&search->lengths, state, search->length + 1);
        term_list_push(&search->states, state);
    } else if (known != search->length + 1) {
        search->lengths_mix = true;
    }
}

static bool is_undecided(const struct search *search)
{
    bool more_than_length = search->some_fit || search->lengths_mix;
    return (search->some_fail && (more_than_length || search->length == 1)) ||
           search->states.count > MAX_STATES;
}

static void try_bytes(struct search *search, term_id state, const struct byte_range *range)
{
    if (range->high == 0) {
        arrive(search, state);
        return;
    }

    term_id previous = TERM_NOTHING;
    const uint8_t *class_of = search->automaton->class_of;
    for (unsigned byte = range->low; byte <= range->high && !is_undecided(search);
         byte = search->automaton->class_ends[class_of[byte]]) {
        term_id next = automaton_step(search->automaton, state, (uint8_t)byte);
        if (next == TERM_NOTHING) {
            search->some_fail = true;
        } else if (next != previous) {
            try_bytes(search, next, range + 1);
        }
        previous = next;
    }
}

bool plain_text_reach(struct automaton *automaton, term_id state, size_t most,
                      struct plain_reach *out)
{
    struct search search = {.automaton = automaton};
    arrive(&search, state);

    size_t next = 0;
    while (search.length < most && !search.some_fail && !is_undecided(&search)) {
        search.length++;
        search.some_fit = false;
        for (size_t end = search.states.count; next < end; next++) {
            for (size_t i = 0; i < ARRAY_LENGTH(encodings); i++) {
                try_bytes(&search, search.states.ids[next], encodings[i]);
            }
        }
    }

    *out = (struct plain_reach){.characters = search.length - search.some_fail};
    for (size_t i = 0; i < search.states.count; i++) {
        out->may_end |= automaton->terms->all[search.states.ids[i]].nullable;
    }

    bool is_decided = !is_undecided(&search);
    free(search.states.ids);
    number_map_free(&search.lengths);
    return is_decided;
}
