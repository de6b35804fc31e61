#include "grammar/subsumption.h"

/* Past these, looking would cost more than it is likely to save. */
enum {
    MAX_STACKS = 64,
    MAX_PROOF_STEPS = 32,
};

static bool element_covers(const struct terms *terms, term_id wide, term_id narrow)
{
    if (wide == narrow) {
        return true;
    }

    const struct term *a = &terms->all[wide];
    const struct term *b = &terms->all[narrow];
    return a->kind == TERM_REPEAT && b->kind == TERM_REPEAT && a->head == b->head &&
           a->low <= b->low && a->high >= b->high;
}

/* Whether every text of `narrow` is one of `wide`. False means only that there is no proof. */
static bool covers(const struct terms *terms, term_id wide, term_id narrow, size_t *steps)
{
    const struct term *a = &terms->all[wide];
    const struct term *b = &terms->all[narrow];
    if (wide == narrow || (narrow == TERM_EMPTY && a->nullable)) {
        return true;
    }
    if (wide == TERM_EMPTY || narrow == TERM_EMPTY || ++*steps > MAX_PROOF_STEPS) {
        return false;
    }

    if (b->kind == TERM_UNION) {
        return covers(terms, wide, b->head, steps) && covers(terms, wide, b->tail, steps);
    }
    if (a->kind == TERM_UNION) {
        return covers(terms, a->head, narrow, steps) || covers(terms, a->tail, narrow, steps);
    }

    term_id below_wide = wide;
    term_id below_narrow = narrow;
    term_id top = terms_pop_element(terms, &below_wide);
    if (element_covers(terms, top, terms_pop_element(terms, &below_narrow))) {
        return covers(terms, below_wide, below_narrow, steps);
    }
    return terms->all[top].nullable && covers(terms, below_wide, narrow, steps);
}

static bool any_covers(const struct terms *terms, const term_id *first, const term_id *end,
                       const term_id *pair)
{
    for (const term_id *other = first; other < end; other += 2) {
        size_t steps = 0;
        if (element_covers(terms, other[0], pair[0]) && covers(terms, other[1], pair[1], &steps)) {
            return true;
        }
    }
    return false;
}

void subsumption_prune(const struct terms *terms, struct term_list *pairs)
{
    if (pairs->count / 2 > MAX_STACKS) {
        return;
    }

    /* A stack that was dropped covers no other, so of two that are alike, one stays. */
    term_id *kept_end = pairs->ids;
    const term_id *end = pairs->ids + pairs->count;
    for (const term_id *pair = pairs->ids; pair < end; pair += 2) {
        if (!any_covers(terms, pairs->ids, kept_end, pair) &&
            !any_covers(terms, pair + 2, end, pair)) {
            kept_end[0] = pair[0];
            kept_end[1] = pair[1];
            kept_end += 2;
        }
    }
    pairs->count = (size_t)(kept_end - pairs->ids);
}
