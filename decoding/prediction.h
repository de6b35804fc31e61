/* A model's own distribution for the next token: a row of logits, checked, with its log-sum-exp.
 * From a device it may be only the row's summary, which knows the best few tokens and one more. */
#pragma once

#include "decoding/lane.h"
#include "decoding/output.h"
#include "decoding/workspace.h"

struct prediction {
    const struct score_kernels *kernels;

    /* One or the other, borrowed from a lane. A summary lists at least one token. */
    const float *logits;
    const struct logit_summary *summary;

    size_t count;
    float best;
    double log_total; /* of exp(logit - best) */
};

/* Fails with ERROR_BAD_LOGITS when a logit is NaN or +inf, or all are -inf. */
bool prediction_read(struct prediction *prediction, const struct workspace *workspace,
                     const float *logits, size_t count, struct error *error);

/* A position that was delivered to a lane, counted from the oldest. */
struct lane_position {
    struct lane_host *host;
    const struct lane *lane;
    size_t index;
};

/* Reads its whole row. Also fails when the host cannot fetch that. */
bool prediction_read_row(struct prediction *prediction, const struct workspace *workspace,
                         struct lane_position at, struct error *error);

/* Reads only its summary; false unless it has one that lists `top_count` tokens. */
bool prediction_read_summary(struct prediction *prediction, const struct workspace *workspace,
                             struct lane_position at, size_t top_count);

/* Reads no more than it needs to know a token and the `top_count` likeliest. */
bool prediction_read_token(struct prediction *prediction, const struct workspace *workspace,
                           struct lane_position at, token_id id, size_t top_count,
                           struct error *error);

/* For a token that it knows. */
float prediction_logprob(const struct prediction *prediction, token_id id);

/* The `wanted` likeliest tokens, best first; at most as many as it knows. */
void prediction_top(const struct prediction *prediction, size_t wanted, struct alternative *out);
