/* N-gram lookup: propose what followed the longest earlier match of the text's own ending
 * (Saxena's prompt lookup decoding, 2023). Of equally long matches it takes the latest. */
#include "decoding/draft/drafter.h"

static bool is_chosen(const struct settings *settings)
{
    return settings->draft_ngram > 0;
}

/* How many tokens, up to `limit`, are the same just before `end` and at the end of the history. */
static size_t match_length(const struct token_list *history, size_t end, size_t limit)
{
    size_t length = 0;
    while (length < limit && length < end &&
           history->ids[end - 1 - length] == history->ids[history->count - 1 - length]) {
        length++;
    }
    return length;
}

/* Where the tokens that followed the best match start; 0 when there is none. */
static size_t find_continuation(const struct token_list *history, size_t limit)
{
    size_t best_end = 0;
    size_t best_length = 0;
    for (size_t end = history->count - 1; end > 0 && best_length < limit; end--) {
        size_t length = match_length(history, end, limit);
        if (length > best_length) {
            best_end = end;
            best_length = length;
        }
    }
    return best_end;
}

static enum draft_state begin(void *state, const struct sequence *sequence, size_t depth,
                              struct token_list *proposals)
{
    (void)state;
    const struct token_list *history = &sequence->history;
    size_t start =
        find_continuation(history, (size_t)sequence->plan->request->settings->draft_ngram);

    /* A match near the end runs into its own proposals, which means that it repeats. */
    size_t period = history->count - start;
    for (size_t i = 0; start > 0 && i < depth; i++) {
        token_list_push(proposals, history->ids[start + i % period]);
    }
    return DRAFT_COMPLETE;
}

const struct drafter drafter_ngram = {.name = "ngram", .is_chosen = is_chosen, .begin = begin};
