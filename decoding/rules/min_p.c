/* Min-p: drop tokens far less likely than the best one (Nguyen et al., 2024). */
#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "min_p",
    .placeholder = "P",
    .help = "keep tokens at least P times as likely as the likeliest",
    .baseline = "0",
    .type = &setting_type_real,
    .highest = 1,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_ratio(set, context->values[0].real);
}

const struct rule rule_min_p = {
    .name = "min_p",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
    .by_rank = true,
};
