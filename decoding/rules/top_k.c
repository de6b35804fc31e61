/* Top-k: keep the k best tokens (Fan et al., 2018). Exactly k: transformers also keeps ties. */
#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "top_k",
    .placeholder = "K",
    .help = "keep the K likeliest tokens; 0 keeps all",
    .baseline = "0",
    .type = &setting_type_integer,
    .offset = offsetof(struct settings, top_k),
    .highest = 1e9,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    candidates_keep_count(set, (size_t)context->settings->top_k);
}

const struct rule rule_top_k = {
    .name = "top_k",
    .kind = RULE_FILTER,
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
    .by_rank = true,
};
