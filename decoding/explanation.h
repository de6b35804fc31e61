/* How an item's first token is chosen: its distribution after each step of the method.
 *
 * A decoder whose request names an explanation fills it in before the search starts, with the
 * source and the chain that the search then uses. */
#pragma once

#include "decoding/request.h"
#include "decoding/workspace.h"

enum explanation_kind {
    EXPLANATION_MODEL,
    EXPLANATION_STAGE,
    EXPLANATION_RULE,
};

struct explanation_step {
    enum explanation_kind kind;
    char *name;
    double *probabilities; /* [vocabulary_size]; the softmax of the scores */
    bool *survives;        /* [vocabulary_size]; a survivor's probability may round to 0 */
    size_t survivor_count;
    double entropy; /* in nats */
};

/* Zero-initialise it. */
struct explanation {
    size_t vocabulary_size;

    /* In order. After a failure, the steps that came before it. */
    struct explanation_step *steps;
    size_t step_count;
    size_t step_capacity;

    const char *search; /* static */
    bool is_drawn;      /* false for a search that looks past the first token to choose it */
    token_id drawn;
    bool has_random_rule; /* so that the survivors too depend on the seed */
};

struct method;

/* Call once the method's source has delivered the position after the prompt. */
bool explanation_fill(struct explanation *explanation, const struct method *method,
                      struct workspace *workspace, struct error *error);

void explanation_free(struct explanation *explanation);
