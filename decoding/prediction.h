/* A model's own law for the next token: a row of logits, checked, with its log-sum-exp. */
#pragma once

#include "base/error.h"
#include "decoding/workspace.h"

struct prediction {
    const struct score_kernels *kernels;
    const float *logits; /* borrowed from a lane */
    size_t count;
    float best;
    double log_total; /* of exp(logit - best) */
};

/* Fails with ERROR_BAD_LOGITS when a logit is NaN or +inf, or all are -inf. */
bool prediction_read(struct prediction *prediction, const struct workspace *workspace,
                     const float *logits, size_t count, struct error *error);

float prediction_logprob(const struct prediction *prediction, token_id id);

/* The `wanted` likeliest tokens, best first; at most as many as there are logits. */
void prediction_top(const struct prediction *prediction, size_t wanted, struct alternative *out);
