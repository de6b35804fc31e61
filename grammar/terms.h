/* Terms: interned expressions, each standing for a language. A compiled grammar is a term, and so
 * is what remains of it after some text. Equal terms have equal ids, and only TERM_NOTHING has an
 * empty language. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t term_id;

/* The first two kinds have one term each, whose id is its kind. */
enum term_kind {
    TERM_NOTHING,
    TERM_EMPTY,
    TERM_BYTES,    /* one byte from `low` to `high` */
    TERM_SEQUENCE, /* `head`, then `tail`; read as a stack, `head` is on top */
    TERM_CHOICE,   /* `head` or `tail`, as the grammar wrote them */
    TERM_UNION,    /* `head` or `tail`, as readings of the text so far; `head` is not a union */
    TERM_REPEAT,   /* `head`, from `low` to `high` times */
    TERM_DISTINCT, /* see terms_distinct */
    TERM_RULE,     /* `head`, which may be a later term */
};

struct term {
    uint8_t kind;
    bool nullable; /* whether it matches the empty text */
    term_id head;
    term_id tail;
    uint32_t low;
    uint32_t high;
};

struct terms {
    struct term *all; /* moves as terms are added */
    size_t count;
    size_t capacity;

    /* A hash table of all but the rules. A number_map, whose slots are four times as large, is
     * slower here. */
    term_id *slots;
    size_t slot_count;
};

/* Zero-initialised is empty. */
struct term_list {
    term_id *ids;
    size_t count;
    size_t capacity;
};

void term_list_reserve(struct term_list *list, size_t more);

static inline void term_list_push(struct term_list *list, term_id id)
{
    if (list->count == list->capacity) {
        term_list_reserve(list, 1);
    }
    list->ids[list->count++] = id;
}

struct terms *terms_create(void);
struct terms *terms_copy(const struct terms *terms);
void terms_free(struct terms *terms);

term_id terms_bytes(struct terms *terms, uint8_t low, uint8_t high);
term_id terms_sequence(struct terms *terms, term_id head, term_id tail);
term_id terms_choice(struct terms *terms, term_id head, term_id tail);
term_id terms_union(struct terms *terms, term_id head, term_id tail);

/* `high` may be GRAMMAR_UNBOUNDED. */
term_id terms_repeat(struct terms *terms, term_id body, uint32_t low, uint32_t high);

/* `list` is a union of a separator and then alternatives, and `used` is a union of some of those.
 * From `low` to `high` of the others follow, each at most once. Both counts are at least 1, and at
 * most the number of those others. */
term_id terms_distinct(struct terms *terms, term_id list, term_id used, uint32_t low,
                       uint32_t high);

term_id terms_rule(struct terms *terms, bool nullable);
void terms_define(struct terms *terms, term_id rule, term_id body);

/* Takes the first member off a union, or the first element off a sequence. Any other term is its
 * own only part, and leaves TERM_NOTHING or TERM_EMPTY. */
term_id terms_pop_member(const struct terms *terms, term_id *rest);
term_id terms_pop_element(const struct terms *terms, term_id *rest);
