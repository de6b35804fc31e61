/* Epsilon sampling: keep the tokens whose probability is at least epsilon (Hewitt et al., 2022). */
#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "epsilon_cutoff",
    .placeholder = "P",
    .help = "keep tokens whose probability is at least P",
    .baseline = "0",
    .type = &setting_type_real,
    .highest = 1,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_ratio(set, context->values[0].real * candidates_total(set));
}

const struct rule rule_epsilon_cutoff = {
    .name = "epsilon_cutoff",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
