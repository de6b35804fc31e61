/* Top-p: keep the fewest best tokens whose probability reaches p (Holtzman et al., 2020). */
#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "top_p",
    .placeholder = "P",
    .help = "keep the fewest likeliest tokens whose probability reaches P",
    .baseline = "1",
    .type = &setting_type_real,
    .excludes_lowest = true,
    .highest = 1,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_probability(set, context->values[0].real);
}

const struct rule rule_top_p = {
    .name = "top_p",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
    .by_rank = true,
};
