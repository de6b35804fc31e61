/* Logit bias: add a number to the scores of chosen tokens. */
#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "logit_bias",
    .placeholder = "JSON",
    .help = "add to the scores of tokens, by id: {\"50256\": -100}",
    .type = &setting_type_biases,
    .lowest = -1000,
    .highest = 1000,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    const struct bias_list *list = &context->values[0].biases;
    for (size_t i = 0; i < list->count; i++) {
        token_id id = list->biases[i].id;
        if (candidates_has(set, id)) {
            candidates_change(set, id, set->scores[id] + (float)list->biases[i].bias);
        }
    }
}

const struct rule rule_logit_bias = {
    .name = "logit_bias",
    .kind = RULE_PENALTY,
    .settings = {.group = SETTING_GROUP_PENALTIES, .rows = &setting, .count = 1, .rank = 1},
    .apply = apply,
    .keeps_best = true,
};
