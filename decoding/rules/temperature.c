/* Temperature: divide the scores by T. Its limit at 0 keeps the best token alone. */
#include <float.h>

#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->temperature != 1;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    double temperature = context->settings->temperature;
    if (temperature == 0) {
        candidates_keep_only(set, candidates_argmax(set));
        return;
    }

    double factor = 1 / temperature;
    candidates_scale(set, factor < FLT_MAX ? (float)factor : FLT_MAX);
}

const struct rule rule_temperature = {
    .name = "temperature",
    .kind = RULE_FILTER,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
    .by_rank = true,
};
