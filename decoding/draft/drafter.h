/* Drafters turn history into proposals: guesses at the next tokens, which the target then checks
 * all at once. A guess decides only how fast the text appears, so nothing here can fail an item.
 * A drafter is one file with one descriptor, and a row in registry.c. */
#pragma once

#include "decoding/search/search.h"

enum draft_state {
    DRAFT_COMPLETE,
    DRAFT_WAITING, /* its lanes want something; call `resume` once they have it */
};

/* What drafting would cost now, in passes of a model. */
struct draft_price {
    double weight_share;  /* of the target's weights, that each proposed token reads */
    size_t catch_up_rows; /* to compute once, before the first */
};

struct drafter {
    const char *name; /* in a result's provenance */
    bool (*is_chosen)(const struct settings *settings);

    /* Optional: adds the lanes that it holds when the output has `output_count` tokens. */
    void (*add_demand)(const struct decoder_request *request,
                       const struct lane_model_shape shapes[LANE_MODEL_COUNT], size_t output_count,
                       struct decoder_demand *demand);

    /* Optional, for a drafter with state. */
    void *(*create)(const struct method *method);
    void (*destroy)(void *state);

    /* Optional, for a drafter that runs a model. */
    struct draft_price (*price)(const void *state, const struct sequence *sequence);

    /* Starts to append up to `depth` tokens that may follow the sequence, which has only grown
     * since the last draft. `resume` goes on with the same list. Both are optional. */
    enum draft_state (*begin)(void *state, const struct sequence *sequence, size_t depth,
                              struct token_list *proposals);
    enum draft_state (*resume)(void *state, struct workspace *workspace,
                               struct token_list *proposals);
};

/* The drafter that the settings choose, or NULL. */
const struct drafter *drafter_for(const struct settings *settings);

/* Fills an empty list with up to `depth` tokens of the text that a constraint forces next. */
void drafter_propose_forced(const struct method *method, const struct sequence *sequence,
                            size_t depth, struct token_list *proposals);
