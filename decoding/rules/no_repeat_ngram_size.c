/* N-gram ban: never complete a run of n tokens that the prompt and output already hold (Paulus et
 * al., 2018). */
#include "decoding/rules/rule.h"

static bool is_active(const struct settings *settings)
{
    return settings->no_repeat_ngram_size > 0;
}

static void apply(const struct rule_context *context, struct candidates *set)
{
    const struct token_list *history = &context->sequence->history;
    const token_id *ids = history->ids;
    size_t before = (size_t)context->settings->no_repeat_ngram_size - 1;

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
    .is_active = is_active,
    .apply = apply,
    .keeps_best = true,
};
