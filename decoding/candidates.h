/* The tokens that may come next, with their scores. The softmax of those is their distribution.
 *
 * Scores stay in a dense row, indexed by token id, where a dropped token has -inf: a pass over it
 * takes about a microsecond, and a rule can reach any token directly. Ties go to the lower id. The
 * row lives in a workspace, so a thread has one set at a time. */
#pragma once

#include "decoding/noise.h"
#include "decoding/output.h"
#include "decoding/workspace.h"

struct candidates {
    struct workspace *workspace;
    float *scores; /* [padded]; the first `count` may be changed directly */
    size_t count;
    size_t padded;

    /* The highest score. The calls below rely on it and keep it right. After changing scores
     * directly, call candidates_refresh before them; a chain does so after each rule. */
    float best;
    bool needs_refresh; /* candidates_change may have moved the best */

    /* For a shortlist: the sum of exp(score - best) over survivors that the set does not hold. Only
     * the cuts by probability count it. */
    double unlisted_weight;
};

/* A draft model may have fewer tokens than the target, and a tokenizer more. */
static inline bool candidates_has(const struct candidates *set, token_id id)
{
    return (size_t)id < set->count;
}

/* Changes one score. Most changes leave the best alone, which saves a pass to find it. */
static inline void candidates_change(struct candidates *set, token_id id, float score)
{
    set->needs_refresh |= set->scores[id] == set->best || !(score <= set->best);
    set->scores[id] = score;
}

/* Drops a token, if the set has it. */
void candidates_ban(struct candidates *set, token_id id);
void candidates_ban_each(struct candidates *set, const struct token_list *tokens);

/* Copies in a row of scores, of which `best` is the highest. */
void candidates_load(struct candidates *set, struct workspace *workspace, const float *scores,
                     size_t count, float best);

/* Finds `best` again. It is -inf when nothing survives, and NaN when a score is NaN or +inf; the
 * calls below need it finite. */
void candidates_refresh(struct candidates *set);

/* Multiplies the differences between scores by a positive factor. The best becomes 0. */
void candidates_scale(struct candidates *set, float factor);

/* Turns the scores into log-probabilities, by their own total or by one that is given. */
void candidates_normalise(struct candidates *set);
void candidates_normalise_by(struct candidates *set, double total);

/* The sum of exp(score - best): one over the probability of the best. */
double candidates_total(const struct candidates *set);

/* That sum, and the entropy of the distribution in nats. */
double candidates_entropy(const struct candidates *set, double *total);

/* For each token, -|surprise - entropy|, so that the most typical is highest; -inf for one that is
 * dropped. The row is the workspace's rule_scratch. */
float *candidates_typicality(const struct candidates *set);

/* Keeps the tokens at least `ratio` times as likely as the best. The best always survives. */
void candidates_keep_ratio(struct candidates *set, double ratio);

/* Keeps the `count` best, and the fewest best whose probability is at least `probability`. */
void candidates_keep_count(struct candidates *set, size_t count);
void candidates_keep_probability(struct candidates *set, double probability);

/* The same, ranking by other keys than the scores: [padded], and finite for every survivor. */
void candidates_keep_probability_by(struct candidates *set, float *keys, double probability);

/* Keeps the tokens whose key is above `floor`, or else the one with the highest key. */
void candidates_keep_above_by(struct candidates *set, const float *keys, double floor);

void candidates_keep_only(struct candidates *set, token_id id);

token_id candidates_argmax(const struct candidates *set);

/* Up to `wanted` survivors, best first, each with its score as `logprob`. Returns their count. */
size_t candidates_top(const struct candidates *set, size_t wanted, struct alternative *out);

/* The token with the largest score + noise, which is a draw from their distribution. */
token_id candidates_sample(const struct candidates *set, const struct noise *noise);
