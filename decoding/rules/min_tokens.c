/* Minimum length: ban the tokens that end a sequence until it is long enough. Until then
 * sequence.c matches no stop string either, so the setting is one of the general ones. */
#include <inttypes.h>

#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->min_tokens > 0;
}

static bool check(const struct rule_context *context, struct error *error)
{
    const struct settings *settings = context->settings;
    if (settings->min_tokens > settings->max_tokens) {
        return error_set(error, ERROR_BAD_SETTING,
                         "min_tokens is %" PRId64 ", which is more than max_tokens, %" PRId64,
                         settings->min_tokens, settings->max_tokens);
    }
    return true;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    if (context->sequence->count < (size_t)context->settings->min_tokens) {
        candidates_ban_each(set, &context->request->vocabulary->eos_ids);
        candidates_ban_each(set, &context->settings->stop_token_ids);
    }
}

const struct rule rule_min_tokens = {
    .name = "min_tokens",
    .kind = RULE_BAN,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
    .check = check,
};
