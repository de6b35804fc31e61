/* Testing tokens for the watermark of watermark.h.
 *
 * A token scores -ln v, where v is the uniform number behind its noise. In a text that owes nothing
 * to the key, tokens after distinct contexts have independent exponential scores, so the sum for
 * each variant has a gamma distribution, whatever the text. */
#pragma once

#include "base/hash.h"
#include "base/tokens.h"

struct watermark_evidence {
    size_t scored_tokens;
    double score; /* their sum, in the variant where it is highest */

    /* The logarithm of the chance of so high a score, in any variant, without the watermark. */
    double log_p;
};

struct watermark_evidence watermark_detect(struct hash key, const token_id *ids, size_t count);

/* The `log_p` of a score. */
double watermark_log_p(double score, size_t scored_tokens);
