/* Presence penalty: subtract a number once from each token that is in the output, as OpenAI. */
#include "decoding/rules/rule.h"
#include "decoding/rules/token_counts.h"

static const struct setting setting = {
    .name = "presence_penalty",
    .placeholder = "S",
    .help = "subtract S from the score of each token that is in the output",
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
        candidates_change(set, counts.id, set->scores[counts.id] - penalty);
    }
}

const struct rule rule_presence_penalty = {
    .name = "presence_penalty",
    .kind = RULE_PENALTY,
    .settings = {.group = SETTING_GROUP_PENALTIES, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
