/* Terms: interned expressions, each standing for a language. A compiled grammar is a term, and so
 * is what remains of it after some text. Equal terms have equal ids, and only TERM_NOTHING has an
 * empty language. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t term_id;

/* The first three kinds have one term each, whose id is its kind. */
enum term_kind {
    TERM_NOTHING,
    TERM_EMPTY,
    TERM_IGNORED,  /* the empty text, after a byte that does not tell distinct items apart */
    TERM_BYTES,    /* one byte from `low` to `high`, then `tail`: TERM_EMPTY or TERM_IGNORED */
    TERM_SEQUENCE, /* `head`, then `tail`; read as a stack, `head` is on top */
    TERM_CHOICE,   /* `head` or `tail`, as the grammar wrote them */
    TERM_UNION,    /* `head` or `tail`, as readings of the text so far; `head` is not a union */
    TERM_REPEAT,   /* `head`, from `low` to `high` times */
    TERM_DISTINCT, /* see terms_distinct */
    TERM_ITEM,     /* see terms_item */
    TERM_RULE,     /* `head`, which may be a later term */

    /* These two are data of a list of distinct items, and are never read from: see text_set.h. */
    TERM_TEXT_SET,
    TERM_TEXT_PATH,
};

struct term {
    uint8_t kind;
    bool nullable;   /* whether it matches the empty text */
    bool remembers;  /* whether it holds the text of an item, so that it seldom comes again */
    bool opens_list; /* whether a TERM_DISTINCT is on top */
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

/* The id of a term whose fields are all filled in. */
term_id terms_intern(struct terms *terms, struct term term);

term_id terms_bytes(struct terms *terms, uint8_t low, uint8_t high, bool is_ignored);
term_id terms_sequence(struct terms *terms, term_id head, term_id tail);
term_id terms_choice(struct terms *terms, term_id head, term_id tail);
term_id terms_union(struct terms *terms, term_id head, term_id tail);

/* `high` may be GRAMMAR_UNBOUNDED. */
term_id terms_repeat(struct terms *terms, term_id body, uint32_t low, uint32_t high);

/* From `low` to `high` items, and at least one, that differ from each other and from the texts of
 * the set `used`. `list` is a union of the separator, the choice of all items, and then each
 * alternative's item followed by what comes after it. */
term_id terms_distinct(struct terms *terms, term_id list, term_id used, uint32_t low,
                       uint32_t high);

/* The three parts of its list. */
term_id terms_distinct_separator(const struct terms *terms, term_id distinct);
term_id terms_distinct_items(const struct terms *terms, term_id distinct);
term_id terms_distinct_members(const struct terms *terms, term_id distinct);

/* What follows the first member of a TERM_DISTINCT, once the set of texts has become `used`. */
term_id terms_distinct_others(struct terms *terms, term_id distinct, term_id used);

/* A TERM_DISTINCT, part of the way through its first item: the text of `path` has been read, `rest`
 * completes the item, and `after` follows it. */
term_id terms_item(struct terms *terms, term_id distinct, term_id path, term_id rest,
                   term_id after);

term_id terms_rule(struct terms *terms, bool nullable);
void terms_define(struct terms *terms, term_id rule, term_id body);

/* Takes the first member off a union, or the first element off a sequence. Any other term is its
 * own only part, and leaves TERM_NOTHING or TERM_EMPTY. */
term_id terms_pop_member(const struct terms *terms, term_id *rest);
term_id terms_pop_element(const struct terms *terms, term_id *rest);
