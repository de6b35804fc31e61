/* Records the log-probability of each token of the prompt, before the search starts.
 *
 * It empties the source's own lane and feeds the prompt back LANE_MAX_WANTED tokens at a time, so
 * only that many rows of logits exist at once. The search then finds all but the last token
 * computed. */
#pragma once

#include "decoding/search/search.h"

struct prompt_scorer {
    struct method *method;
    struct lane *lane;
    struct prompt_scores scores;
    size_t count;  /* recorded so far */
    float *hidden; /* lent to the method as `prompt_hidden`, if its search reads that */
};

/* Asks for the first chunk. False when a lone token leaves nothing to compute. */
bool prompt_scorer_start(struct prompt_scorer *scorer, struct method *method);

/* Records a chunk. Once it has finished, the source is as source_open left it. */
enum decoder_state prompt_scorer_advance(struct prompt_scorer *scorer, struct workspace *workspace,
                                         struct error *error);

/* Accepts a zeroed struct. */
void prompt_scorer_free(struct prompt_scorer *scorer);
