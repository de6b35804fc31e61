/* Typical sampling: rank tokens by how near their surprise is to the entropy, and keep the fewest
 * whose probability reaches p (Meister et al., 2023). It may drop the likeliest token. */
#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "typical_p",
    .placeholder = "P",
    .help = "keep the fewest most typical tokens whose probability reaches P",
    .baseline = "1",
    .type = &setting_type_real,
    .excludes_lowest = true,
    .highest = 1,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_probability_by(set, candidates_typicality(set), context->values[0].real);
}

const struct rule rule_typical_p = {
    .name = "typical_p",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
