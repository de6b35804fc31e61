/* Lanes: how a decoding method uses models without calling them.
 *
 * A lane is a model and a token sequence. A method edits its lanes, says which outputs it wants,
 * and returns. The host then computes everything that the method's lanes want, in one step, and
 * calls the method again. Outputs are valid during that call only. Whether a position was cached,
 * shared, or dropped and computed again is up to the host, and changes no bit.
 *
 * One thread at a time uses a host and its lanes; different hosts may be used at once. */
#pragma once

#include <stddef.h>

#include "base/bounds.h"
#include "base/error.h"
#include "base/logit_summary.h"
#include "base/tokens.h"

enum lane_model {
    LANE_TARGET,
    LANE_AMATEUR,
    LANE_DRAFT,
    LANE_MODEL_COUNT,
};

enum {
    /* The most positions of one lane whose outputs may be wanted at once. */
    LANE_MAX_WANTED = 64
};

struct lane_model_shape {
    size_t vocabulary_size; /* logits per position */
    size_t hidden_size;
    size_t context_length; /* the most tokens that a lane may hold */
    size_t weight_bytes;   /* a guide to what its passes cost */

    /* If above 0, a lane of more tokens than this is computed differently, from its start. */
    size_t short_length;
};

/* How many positions may be wanted at once, if the first is the last of `length` tokens. They stay
 * on one side of `short_length`, so that no output depends on the tokens after it. */
static inline size_t lane_most_wanted(const struct lane_model_shape *shape, size_t length)
{
    bool is_short = length <= shape->short_length;
    return is_short ? size_min(shape->short_length - length + 1, LANE_MAX_WANTED) : LANE_MAX_WANTED;
}

struct lane {
    enum lane_model model;

    /* Append directly; shorten only through the host's `truncate`. */
    struct token_list tokens;

    /* Set by the method: it wants the logits of the last `wanted_logits` positions, and the hidden
     * states, after the final norm, of the last `wanted_hidden`. The logits at a position predict
     * the token after it. The host resets both to 0 before it calls the method. A lane that wants
     * nothing costs nothing. */
    size_t wanted_logits;
    size_t wanted_hidden;

    /* Set by a method that knows the token after the last. It affects only speed. */
    token_id next_token;

    /* Set by a method that may take tokens back: how many it will keep at least; otherwise 0. A
     * fork has the same. It affects only speed: a recurrent model cannot step back, and so computes
     * the tokens that are kept again, from the mark. */
    size_t mark;

    /* Set by the host: one row per wanted position, oldest first. Lanes may share rows. From a
     * device come summaries in place of logits, each of which may name the token that follows. */
    const float *logits;
    size_t logits_stride;
    const struct logit_summary *summaries;
    const float *hidden;
    size_t hidden_stride;
};

/* The owner of one item's lanes. */
struct lane_host {
    /* Zeroed for a model that the item does not use. */
    struct lane_model_shape shapes[LANE_MODEL_COUNT];

    /* How many target lanes, of all items, share the host's passes now. It affects only speed. */
    size_t busy_lanes;

    /* A new, empty lane. */
    struct lane *(*open)(struct lane_host *host, enum lane_model model);

    /* A lane with the same tokens, which shares what has been computed and wants nothing. */
    struct lane *(*fork)(struct lane_host *host, const struct lane *lane);

    /* Keeps the first `count` tokens. Dropping more than LANE_MAX_WANTED computed ones may make a
     * model with a sliding window compute the rest again. */
    void (*truncate)(struct lane_host *host, struct lane *lane, size_t count);

    /* The logits behind one of a lane's summaries; NULL on failure. It is slow. */
    const float *(*fetch)(struct lane_host *host, const struct lane *lane, size_t position,
                          struct error *error);

    /* Outputs already delivered stay readable until the method returns. */
    void (*release)(struct lane_host *host, struct lane *lane);
};
