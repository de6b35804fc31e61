/* Top-H: keep the likeliest tokens for as long as they account for no more than a share of the
 * entropy (Baghaei Potraghloo et al., 2025). As in transformers, only the best 100 count. */
#include "base/exact.h"
#include "decoding/rules/rule.h"

enum {
    RANKED_TOKENS = 100
};

static const struct setting setting = {
    .name = "top_h",
    .placeholder = "A",
    .help = "keep the likeliest tokens that account for at most A of the entropy; 0 is off",
    .baseline = "0",
    .type = &setting_type_real,
    .highest = 1,
};

/* The running sums of -p ln p, with p renormalised over the ranked tokens. */
static void sum_entropy(const struct alternative *ranked, size_t count, double *sums)
{
    double best = ranked[0].logprob;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += exact_exp(ranked[i].logprob - best);
    }

    double log_total = exact_log(total);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double logprob = ranked[i].logprob - best - log_total;
        sum -= exact_exp(logprob) * logprob;
        sums[i] = sum;
    }
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    struct alternative ranked[RANKED_TOKENS];
    double sums[RANKED_TOKENS] = {0};
    size_t count = candidates_top(set, RANKED_TOKENS, ranked);
    sum_entropy(ranked, count, sums);

    size_t kept = 1;
    while (kept < count && sums[kept] <= context->values[0].real * sums[count - 1]) {
        kept++;
    }
    candidates_keep_count(set, kept);
}

const struct rule rule_top_h = {
    .name = "top_h",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
