/* What a decoder produces. */
#pragma once

#include <stdbool.h>

#include "base/tokens.h"

enum decoder_state {
    DECODER_RUNNING,  /* its lanes want more */
    DECODER_FINISHED, /* its outputs are ready */
    DECODER_FAILED,   /* the error says why; it concerns this item alone */
};

enum finish_reason {
    FINISH_NONE,
    FINISH_STOP,
    FINISH_LENGTH,
};

struct alternative {
    token_id id;
    float logprob;
};

/* What speculation did. It varies from run to run, unlike the rest of a result. */
struct draft_counts {
    const char *drafter; /* NULL without one */
    size_t drafted;
    size_t accepted;
};

struct choice_probability {
    size_t index; /* in the setting */
    double probability;
};

/* One result. Log-probabilities are the model's own, before any rule. */
struct decoder_output {
    enum finish_reason finish_reason;

    const token_id *ids; /* with a final EOS or stop token */
    size_t count;

    const char *text; /* raw bytes, without that token or a stop string; never NULL */
    size_t text_size;

    /* The thinking, without its markers; NULL if there was none. `ids` begin with the
     * `reasoning_count` tokens that precede the answer. */
    const char *reasoning;
    size_t reasoning_size;
    size_t reasoning_count;

    double logprob;
    const float *token_logprobs; /* [count]; NULL without `logprobs` */

    bool has_score;
    double score; /* what a beam search ranks by */

    /* Each option of `choice`, or the likeliest of a long list; NULL without it. */
    const struct choice_probability *choice_probs;
    size_t choice_prob_count;

    /* [count][alternative_count], best first. The vocabulary gives their texts. */
    const struct alternative *alternatives;
    size_t alternative_count;

    struct draft_counts drafts;
};

/* What was recorded of the prompt. Nothing predicts its first token. */
struct prompt_scores {
    float *logprobs; /* [prompt_count], of which the first is NaN; NULL if it was not scored */

    /* [prompt_count][alternative_count], best first. The first token's are not set. */
    struct alternative *alternatives;
    size_t alternative_count;
};
