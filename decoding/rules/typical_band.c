/* Typical band: keep the tokens whose surprise is less than a set distance from the entropy, or
 * else the nearest. This is the locally typical set of Meister et al. (2023). */
#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->typical_band > 0;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_above_by(set, candidates_typicality(set), -context->settings->typical_band);
}

const struct rule rule_typical_band = {
    .name = "typical_band",
    .kind = RULE_FILTER,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
};
