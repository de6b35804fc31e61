/* Searches turn candidates into tokens. Each is one file with one descriptor, and a row in
 * registry.c. */
#pragma once

#include "decoding/rules/chain.h"
#include "decoding/source/source.h"

/* What a search works with. The decoder owns it, and it outlives the search. */
struct method {
    struct decoder_request request;
    const struct search *search;
    struct lane_host *host;
    struct chain chain;
    struct sequence_plan plan;
    bool must_finish;          /* see decoder_must_finish */
    struct hash watermark_key; /* if the settings name one */

    /* The target's, open and without output. A search that moves it leaves this zeroed. */
    struct source source;

    /* For a search that `reads_prompt_hidden`: the hidden states of the prompt's first positions,
     * where scoring the prompt has computed them already. */
    const float *prompt_hidden; /* [prompt_hidden_count][hidden_size] */
    size_t prompt_hidden_count;
};

struct search {
    const char *name; /* as in "top_p has no effect with beam search" */
    bool (*is_chosen)(const struct settings *settings);

    /* Whether a setting matters to it. One that does not may not differ from its default. */
    bool (*reads)(const struct settings *settings, const struct setting *setting);

    /* Optional: refuses combinations of the settings that it reads, with ERROR_BAD_SETTING. */
    bool (*check)(const struct settings *settings, struct error *error);

    bool (*is_deterministic)(const struct settings *settings);
    bool skips_filters;    /* it accepts temperature or top_k, but not as rules */
    bool ranks_results;    /* one item gives all `n` */
    bool draws_each_token; /* so that an explanation can show which it draws first */
    bool scores_answers;   /* it draws no tokens, so a model's thinking is drawn before it */
    bool reads_prompt_hidden;

    void (*add_demand)(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT],
                       struct decoder_demand *demand);

    /* Each behaves as its namesake in decoder.h. `create` returns the search's state, or NULL. */
    void *(*create)(struct method *method, struct error *error);
    void (*destroy)(void *state);
    enum decoder_state (*advance)(void *state, struct workspace *workspace, struct error *error);
    size_t (*output_count)(const void *state); /* NULL for a search with one output */
    struct decoder_output (*output)(const void *state, size_t index);
};
