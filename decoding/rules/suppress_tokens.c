/* The tokens that a model's own configuration forbids: transformers' suppress_tokens, and its
 * begin_suppress_tokens for the first token of the output. No setting turns this on or off. */
#include "decoding/rules/rule.h"

static void apply(const struct rule_context *context, struct candidates *set)
{
    const struct vocabulary *vocabulary = context->request->vocabulary;
    candidates_ban_each(set, &vocabulary->suppressed_ids);
    if (context->sequence->count == 0) {
        candidates_ban_each(set, &vocabulary->first_suppressed_ids);
    }
}

const struct rule rule_suppress_tokens = {
    .name = "suppress_tokens",
    .kind = RULE_BAN,
    .apply = apply,
    .keeps_best = true,
};
