/* Frequency penalty: subtract a number for each time that a token is in the output, as OpenAI. */
#include "decoding/rules/rule.h"
#include "decoding/rules/token_counts.h"

static const struct setting setting = {
    .name = "frequency_penalty",
    .placeholder = "F",
    .help = "subtract F from a token's score for each time it is in the output",
    .baseline = "0",
    .type = &setting_type_real,
    .lowest = -2,
    .highest = 2,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    float penalty = (float)context->values[0].real;
    const struct sequence *sequence = context->sequence;

    struct token_counts counts =
        token_counts_start(set, sequence_output_ids(sequence), sequence->count);
    while (token_counts_next(&counts)) {
        candidates_change(set, counts.id, set->scores[counts.id] - penalty * counts.times);
    }
}

const struct rule rule_frequency_penalty = {
    .name = "frequency_penalty",
    .kind = RULE_PENALTY,
    .settings = {.group = SETTING_GROUP_PENALTIES, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
