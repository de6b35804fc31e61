/* Repetition penalty: once for each distinct token of the prompt and output, divide a positive
 * score and multiply any other (Keskar et al., 2019, with the sign rule of transformers). */
#include "decoding/rules/rule.h"
#include "decoding/rules/token_counts.h"

static const struct setting setting = {
    .name = "repetition_penalty",
    .placeholder = "R",
    .help = "make tokens of the prompt and output less likely; 1 is off",
    .baseline = "1",
    .type = &setting_type_real,
    .excludes_lowest = true,
    .highest = 100,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    float penalty = (float)context->values[0].real;
    const struct token_list *history = &context->sequence->history;

    struct token_counts counts = token_counts_start(set, history->ids, history->count);
    while (token_counts_next(&counts)) {
        float score = set->scores[counts.id];
        candidates_change(set, counts.id, score > 0 ? score / penalty : score * penalty);
    }
}

const struct rule rule_repetition_penalty = {
    .name = "repetition_penalty",
    .kind = RULE_PENALTY,
    .settings = {.group = SETTING_GROUP_PENALTIES, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
