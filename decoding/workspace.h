/* One thread's scratch memory and choice of kernels. It keeps nothing between calls, so it serves
 * any decoder whose models have at most `vocabulary_size` logits. */
#pragma once

#include "decoding/kernels/kernels.h"

/* Each row is aligned, and has room for the largest vocabulary with its padding. */
struct workspace {
    const struct score_kernels *kernels;
    size_t vocabulary_size;

    float *scores;  /* of the one set of candidates that a thread has at a time */
    float *weights; /* of those candidates */

    /* For a rule while it is applied: keys to rank by, or a count for each token. */
    float *rule_scratch;

    /* A source's: the distribution that it blends in, and the expert's, which the plausibility cut
     * reads. */
    float *other_scores;
    float *expert_logprobs;

    /* Mirostat's: the distribution before its cut, kept until a token is taken. */
    float *uncut_logprobs;

    /* Selection's own. */
    float *gathered_keys;
    float *gathered_weights;

    void *memory;
};

struct workspace *workspace_create(size_t vocabulary_size, enum isa isa);

/* Accepts NULL. */
void workspace_destroy(struct workspace *workspace);
