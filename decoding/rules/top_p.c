/* Top-p: keep the fewest best tokens whose probability reaches p (Holtzman et al., 2020). */
#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->top_p < 1;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_probability(set, context->settings->top_p);
}

const struct rule rule_top_p = {
    .name = "top_p",
    .kind = RULE_FILTER,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
    .by_rank = true,
};
