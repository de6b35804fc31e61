/* Repetition penalty: once for each distinct token of the prompt and output, divide a positive
 * score and multiply any other (Keskar et al., 2019, with the sign rule of transformers). */
#include "decoding/rules/rule.h"
#include "decoding/rules/token_counts.h"

static bool is_active(const struct settings *settings)
{
    return settings->repetition_penalty != 1;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    float penalty = (float)context->settings->repetition_penalty;
    const struct token_list *history = &context->sequence->history;

    struct tally tally = tally_start(set, history->ids, history->count);
    while (tally_next(&tally)) {
        float score = set->scores[tally.id];
        candidates_change(set, tally.id, score > 0 ? score / penalty : score * penalty);
    }
}

const struct rule rule_repetition_penalty = {
    .name = "repetition_penalty",
    .kind = RULE_PENALTY,
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
};
