/* Choosing from the summary of a row, when that provably gives what the whole row would.
 *
 * The listed tokens go through the usual rules as a small set of candidates, together with a
 * stand-in that represents all the others and has their upper bound for its score. The rules must
 * be `by_rank`: as each keeps some number of the best, the others are gone once the stand-in is.
 *
 * When a function here is not sure it returns false, and the caller turns to the whole row. */
#pragma once

#include "decoding/prediction.h"
#include "decoding/rules/chain.h"

/* What candidates_sample would draw after the chain. */
bool shortlist_draw(const struct prediction *prediction, const struct chain *chain,
                    const struct sequence *sequence, const struct noise *noise,
                    struct workspace *workspace, token_id *out);

/* What candidates_top would list after candidates_normalise: `wanted` tokens. */
bool shortlist_top(const struct prediction *prediction, size_t wanted, struct workspace *workspace,
                   struct alternative *out);
