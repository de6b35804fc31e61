/* Typical band: keep the tokens whose surprise is less than a set distance from the entropy, or
 * else the nearest. This is the locally typical set of Meister et al. (2023). */
#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "typical_band",
    .placeholder = "NATS",
    .help = "keep tokens whose surprise is within NATS of the entropy; 0 keeps all",
    .baseline = "0",
    .type = &setting_type_real,
    .highest = 1000,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_above_by(set, candidates_typicality(set), -context->values[0].real);
}

const struct rule rule_typical_band = {
    .name = "typical_band",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
