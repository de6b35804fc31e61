/* Temperature: divide the scores by T. Its limit at 0 keeps the best token alone. */
#include <float.h>

#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "temperature",
    .placeholder = "T",
    .help = "divide the scores by T; 0 is greedy",
    .baseline = "1",
    .default_text = "the model's own, or else 1; 0 with choice",
    .type = &setting_type_real,
    .offset = offsetof(struct settings, temperature),
    .highest = 1000,
};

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
    .settings = {.group = SETTING_GROUP_FILTERS, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
    .by_rank = true,
};
