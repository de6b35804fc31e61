/* Min-p: drop tokens far less likely than the best one (Nguyen et al., 2024). */
#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->min_p > 0;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_ratio(set, context->settings->min_p);
}

const struct rule rule_min_p = {
    .name = "min_p",
    .kind = RULE_FILTER,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
    .by_rank = true,
};
