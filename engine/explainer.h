/* Runs one item on an engine of its own, just far enough to explain its first token. */
#pragma once

#include "base/buffer.h"
#include "decoding/explanation.h"
#include "engine/engine.h"

struct explainer_request {
    const Sheaf__JobHeader *header;
    const Sheaf__Row *row; /* its continuation is ignored */
    uint32_t point_id;
    uint32_t sample; /* whose noise draws the token */
    size_t top;
};

struct explained_token {
    token_id id;
    struct buffer text; /* raw bytes, with a special token spelled out */
};

/* One result of a search that does not sample, such as beam search. */
struct explained_result {
    struct buffer text;
    double logprob;
    bool has_score;
    double score;
};

struct explainer_report {
    struct explanation explanation;

    /* The `top` likeliest under the model, the `top` likeliest after the last step, and the chosen
     * token, in the model's order. */
    struct explained_token *tokens;
    size_t token_count;

    /* The token drawn, or the first of the search's best result. */
    bool has_choice;
    token_id choice;

    struct explained_result *results; /* best first */
    size_t result_count;
};

/* Fills `out`, which is to be freed even on failure: it then holds any steps that were reached. */
bool explainer_run(const struct explainer_request *request, const struct engine_options *options,
                   struct explainer_report *out, struct error *error);

void explainer_report_free(struct explainer_report *report);
