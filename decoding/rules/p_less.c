/* P-less: keep the tokens that are at least as likely as two draws are to agree, which is the sum
 * of p^2 (arXiv 2509.23234). */
#include <math.h>
#include <string.h>

#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "p_less",
    .help = "keep tokens whose probability is at least the sum of all squared probabilities",
    .baseline = "false",
    .type = &setting_type_switch,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    (void)context;

    /* Doubling the scores squares the weights. */
    struct candidates squared = *set;
    squared.scores = set->workspace->rule_scratch;
    memcpy(squared.scores, set->scores, set->padded * sizeof *set->scores);
    candidates_scale(&squared, 2);

    double ratio = candidates_total(&squared) / candidates_total(set);
    candidates_keep_ratio(set, fmin(ratio, 1));
}

const struct rule rule_p_less = {
    .name = "p_less",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
