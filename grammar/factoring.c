#include "grammar/factoring.h"

enum {
    FEW_BRANCHES = 4,
    MAX_SHARED_BYTES = 64, /* which bounds the work for each branch */
};

static bool is_fixed_byte(const struct terms *terms, term_id id)
{
    const struct term *term = &terms->all[id];
    return term->kind == TERM_BYTES && term->low == term->high;
}

/* Moves to the front what is left of each branch that starts with `head`, and counts those. */
static size_t gather_tails(const struct terms *terms, term_id head, term_id *branches, size_t count)
{
    size_t gathered = 0;
    for (size_t i = 0; i < count; i++) {
        term_id tail = branches[i];
        if (terms_pop_element(terms, &tail) == head) {
            branches[i] = branches[gathered];
            branches[gathered++] = tail;
        }
    }
    return gathered;
}

static term_id factor(struct terms *terms, term_id *branches, size_t count, size_t shared_bytes)
{
    bool is_worthwhile = count > FEW_BRANCHES && shared_bytes < MAX_SHARED_BYTES;
    term_id choice = TERM_NOTHING;
    for (size_t done = 0; done < count;) {
        term_id *rest = branches + done;
        term_id tail = rest[0];
        term_id head = terms_pop_element(terms, &tail);
        if (!is_worthwhile || !is_fixed_byte(terms, head)) {
            choice = terms_choice(terms, rest[0], choice);
            done++;
            continue;
        }

        size_t gathered = gather_tails(terms, head, rest, count - done);
        term_id tails = factor(terms, rest, gathered, shared_bytes + 1);
        choice = terms_choice(terms, terms_sequence(terms, head, tails), choice);
        done += gathered;
    }
    return choice;
}

term_id factoring_choice(struct terms *terms, term_id *branches, size_t count)
{
    return factor(terms, branches, count, 0);
}
