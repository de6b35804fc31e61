/* N-gram ban: never complete a run of n tokens that the prompt and output already hold (Paulus et
 * al., 2018). */
#include "decoding/rules/rule.h"

static const struct setting setting = {
    .name = "no_repeat_ngram_size",
    .placeholder = "N",
    .help = "never repeat N tokens in a row of the prompt or output; 0 is off",
    .baseline = "0",
    .type = &setting_type_integer,
    .highest = 1024,
};

static void apply(const struct rule_context *context, struct candidates *set)
{
    const struct token_list *history = &context->sequence->history;
    const token_id *ids = history->ids;
    size_t before = (size_t)context->values[0].integer - 1;

    /* Each token is banned if those before it are the ones that now end the history. Nearly all
     * fail on the nearest, so that is compared in line. */
    token_id newest = ids[history->count - 1];
    for (size_t i = before; i < history->count; i++) {
        bool may_match = before == 0 || ids[i - 1] == newest;
        if (may_match && token_list_ends_with(history, ids + i - before, before)) {
            candidates_ban(set, ids[i]);
        }
    }
}

const struct rule rule_no_repeat_ngram_size = {
    .name = "no_repeat_ngram_size",
    .kind = RULE_BAN,
    .settings = {.group = SETTING_GROUP_PENALTIES, .rows = &setting, .count = 1},
    .apply = apply,
    .keeps_best = true,
};
