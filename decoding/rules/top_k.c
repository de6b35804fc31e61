/* Top-k: keep the k best tokens (Fan et al., 2018). Exactly k: transformers also keeps ties. */
#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->top_k > 0;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_count(set, (size_t)context->settings->top_k);
}

const struct rule rule_top_k = {
    .name = "top_k",
    .kind = RULE_FILTER,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
    .by_rank = true,
};
