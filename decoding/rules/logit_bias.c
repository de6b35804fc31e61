/* Logit bias: add a number to the scores of chosen tokens. */
#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->logit_bias.count > 0;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    const struct bias_list *list = &context->settings->logit_bias;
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
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
};
