/* Frequency penalty: subtract a number for each time that a token is in the output, as OpenAI. */
#include "decoding/rules/rule.h"
#include "decoding/rules/token_counts.h"

static bool is_active(const struct settings *settings)
{
    return settings->frequency_penalty != 0;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    float penalty = (float)context->settings->frequency_penalty;
    const struct sequence *sequence = context->sequence;

    struct tally tally = tally_start(set, sequence_output_ids(sequence), sequence->count);
    while (tally_next(&tally)) {
        candidates_change(set, tally.id, set->scores[tally.id] - penalty * tally.times);
    }
}

const struct rule rule_frequency_penalty = {
    .name = "frequency_penalty",
    .kind = RULE_PENALTY,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
};
