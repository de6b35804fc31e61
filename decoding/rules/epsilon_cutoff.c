/* Epsilon sampling: keep the tokens whose probability is at least epsilon (Hewitt et al., 2022). */
#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->epsilon_cutoff > 0;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_ratio(set, context->settings->epsilon_cutoff * candidates_total(set));
}

const struct rule rule_epsilon_cutoff = {
    .name = "epsilon_cutoff",
    .kind = RULE_FILTER,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
};
