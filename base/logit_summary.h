/* What is usually wanted of a row of logits, in 2 KB: the best few, and their log-sum-exp.
 * A device makes it so that the host need not read the row. It depends on that row alone. */
#pragma once

#include <stdint.h>

#include "base/tokens.h"

enum {
    SUMMARY_MAX_TOKENS = 256
};

struct token_logit {
    token_id id;
    float logit;
};

struct logit_summary {
    /* The highest logit. When the row holds NaN or +inf, or only -inf, this is not finite, and the
     * other fields mean nothing. */
    float best;
    double total; /* the sum of exp(logit - best) over the whole row */

    /* The token that the pass named for this row. */
    struct token_logit named;

    /* Every token whose logit is above `ceiling`, and no other, in any order. The ceiling may be
     * any number, -inf included, that leaves few enough. The fewer it leaves, the more often the
     * host reads the whole row: aim for at least half of SUMMARY_MAX_TOKENS. */
    float ceiling;
    uint32_t count;
    struct token_logit tokens[SUMMARY_MAX_TOKENS];
};
