/* A TERM_TEXT_SET has the texts of `head` after the byte `low`, and those of `tail`, which start
 * with other bytes. A TERM_TEXT_PATH is the path `head` and the byte `low`; its `tail` is what lies
 * ahead. */
#include "grammar/text_set.h"

static term_id branch(struct terms *terms, uint32_t byte, term_id after, term_id others)
{
    struct term term = {.kind = TERM_TEXT_SET, .head = after, .tail = others, .low = byte};
    term.nullable = terms->all[others].nullable;
    return terms_intern(terms, term);
}

term_id text_set_after(const struct terms *terms, term_id set, uint8_t byte)
{
    for (; terms->all[set].kind == TERM_TEXT_SET; set = terms->all[set].tail) {
        if (terms->all[set].low == byte) {
            return terms->all[set].head;
        }
    }
    return TERM_NOTHING;
}

static term_id with_empty_text(struct terms *terms, term_id set)
{
    struct term first = terms->all[set];
    if (first.kind != TERM_TEXT_SET) {
        return TERM_EMPTY;
    }
    return branch(terms, first.low, first.head, with_empty_text(terms, first.tail));
}

/* The set in which `after` is what follows the byte. */
static term_id with_branch(struct terms *terms, term_id set, uint8_t byte, term_id after)
{
    struct term first = terms->all[set];
    if (text_set_after(terms, set, byte) == TERM_NOTHING) {
        return branch(terms, byte, after, set);
    }
    if (first.low == byte) {
        return branch(terms, byte, after, first.tail);
    }
    return branch(terms, first.low, first.head, with_branch(terms, first.tail, byte, after));
}

term_id text_path_start(struct terms *terms, term_id set)
{
    return terms_intern(terms, (struct term){.kind = TERM_TEXT_PATH, .tail = set});
}

term_id text_path_extend(struct terms *terms, term_id path, uint8_t byte)
{
    struct term term = {.kind = TERM_TEXT_PATH, .head = path, .low = byte};
    term.tail = text_set_after(terms, text_path_ahead(terms, path), byte);
    return terms_intern(terms, term);
}

term_id text_path_ahead(const struct terms *terms, term_id path)
{
    return terms->all[path].tail;
}

term_id text_path_add(struct terms *terms, term_id path)
{
    term_id set = with_empty_text(terms, text_path_ahead(terms, path));
    for (struct term last = terms->all[path]; last.head != TERM_NOTHING;
         last = terms->all[last.head]) {
        set = with_branch(terms, text_path_ahead(terms, last.head), (uint8_t)last.low, set);
    }
    return set;
}
