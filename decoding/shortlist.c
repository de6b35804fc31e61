#include "decoding/shortlist.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/exact.h"

enum {
    STAND_IN = 0, /* first, so that it wins a tie, as a token that it stands for might */
    MAX_PLACES = SUMMARY_MAX_TOKENS + 1,
};

/* Far more than the rounding of a summary's total, as a fraction of it. */
static const double total_margin = 1e-4;

/* A set of candidates over it has places for ids. They are in the order of the ids, so ties fall
 * as they do in the whole row. */
struct shortlist {
    token_id ids[MAX_PLACES];
    float logits[MAX_PLACES];
    size_t count;
    float best;

    size_t unlisted_count;
    double unlisted_total; /* at least their sum of exp(logit - best) */
};

static int compare_ids(const void *left, const void *right)
{
    const struct token_logit *a = left;
    const struct token_logit *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static void read_summary(struct shortlist *list, const struct prediction *prediction)
{
    const struct logit_summary *summary = prediction->summary;
    struct token_logit tokens[SUMMARY_MAX_TOKENS];
    memcpy(tokens, summary->tokens, summary->count * sizeof *tokens);
    qsort(tokens, summary->count, sizeof *tokens, compare_ids);

    list->ids[STAND_IN] = -1;
    list->logits[STAND_IN] = summary->ceiling;
    for (size_t i = 0; i < summary->count; i++) {
        list->ids[i + 1] = tokens[i].id;
        list->logits[i + 1] = tokens[i].logit;
    }
    list->count = summary->count + 1;
    list->best = summary->best;

    uint64_t listed = prediction->kernels->exp_mass(list->logits + 1, summary->count, list->best);
    list->unlisted_count = prediction->count - summary->count;
    list->unlisted_total =
        summary->total * (1 + total_margin) - (double)listed / (double)mass_of_one;
}

/* At least the weight of the unlisted tokens that are left. A temperature raises each weight to one
 * power, which shows in how far the stand-in has moved from the best. */
static double bound_unlisted_weight(const struct shortlist *list, const struct candidates *set)
{
    double gap = (double)set->scores[STAND_IN] - set->best;
    if (isinf(gap)) {
        return 0;
    }

    double first_gap = (double)list->logits[STAND_IN] - list->best;
    double power = gap / first_gap;
    double count = (double)list->unlisted_count;

    /* The sum is largest when all are at the ceiling, or for a power below 1 when all are equal. */
    double weight = power >= 1 ? list->unlisted_total * exact_exp(gap - first_gap)
                               : count * exact_pow(list->unlisted_total / count, power);

    /* Each weight is rounded to a unit of mass. */
    return fmin(weight, count) + count / (double)mass_of_one;
}

/* The weight of the unlisted tokens is known only within bounds, and so is how many tokens top_p
 * keeps. With `at_most` the set holds all that may survive, and otherwise only those that must. */
static bool apply_chain(const struct shortlist *list, bool at_most, const struct chain *chain,
                        const struct sequence *sequence, struct candidates *set)
{
    candidates_load(set, set->workspace, list->logits, list->count, list->best);
    if (!at_most) {
        set->scores[STAND_IN] = -INFINITY;
    }

    struct error ignored;
    for (size_t i = 0; i < chain->count; i++) {
        const struct rule *rule = chain->links[i].context.rule;
        if (rule->is_idle != NULL && rule->is_idle(sequence)) {
            continue;
        }

        set->unlisted_weight = bound_unlisted_weight(list, set);
        if (!rule->by_rank || !chain_apply_one(chain, i, sequence, set, &ignored)) {
            return false;
        }
    }
    return true;
}

/* The place with the largest score + noise, or the stand-in's if any noise could make it that. */
static size_t find_winner(const struct shortlist *list, const struct candidates *set,
                          const struct noise *noise)
{
    size_t winner = STAND_IN;
    double lead = (double)set->scores[STAND_IN] - set->best + noise_highest;

    for (size_t place = STAND_IN + 1; place < list->count; place++) {
        double gap = (double)set->scores[place] - set->best;
        if (gap + noise_highest <= lead) {
            continue;
        }

        uint32_t id = (uint32_t)list->ids[place];
        uint32_t bits[NOISE_BLOCK];
        set->workspace->kernels->random_bits(noise, id / NOISE_BLOCK, bits);

        double value = gap + noise_gumbel(bits[id % NOISE_BLOCK]);
        if (value > lead) {
            winner = place;
            lead = value;
        }
    }
    return winner;
}

bool shortlist_draw(const struct prediction *prediction, const struct chain *chain,
                    const struct sequence *sequence, const struct noise *noise,
                    struct workspace *workspace, token_id *out)
{
    struct shortlist list;
    read_summary(&list, prediction);

    struct candidates set = {.workspace = workspace};
    if (!apply_chain(&list, true, chain, sequence, &set)) {
        return false;
    }

    size_t winner = find_winner(&list, &set, noise);
    *out = list.ids[winner];
    return apply_chain(&list, false, chain, sequence, &set) && isfinite(set.scores[winner]);
}

bool shortlist_top(const struct prediction *prediction, size_t wanted, struct workspace *workspace,
                   struct alternative *out)
{
    struct shortlist list;
    read_summary(&list, prediction);

    struct candidates set;
    candidates_load(&set, workspace, list.logits, list.count, list.best);
    candidates_normalise_by(&set, prediction->summary->total);
    if (candidates_top(&set, wanted, out) < wanted) {
        return false;
    }

    for (size_t i = 0; i < wanted; i++) {
        if (out[i].id == STAND_IN) {
            return false;
        }
        out[i].id = list.ids[out[i].id];
    }
    return true;
}
