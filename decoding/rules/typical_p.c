/* Typical sampling: rank tokens by how near their surprise is to the entropy, and keep the fewest
 * whose probability reaches p (Meister et al., 2023). It may drop the likeliest token. */
#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->typical_p < 1;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_probability_by(set, candidates_typicality(set), context->settings->typical_p);
}

const struct rule rule_typical_p = {
    .name = "typical_p",
    .kind = RULE_FILTER,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
};
