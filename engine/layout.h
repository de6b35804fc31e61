/* Turns spans of lanes into the arrays of a forward pass. Not thread-safe. */
#pragma once

#include <stddef.h>

#include "engine/cached_lane.h"
#include "model/backend/pass.h"

/* Consecutive positions of one lane: either some of its prefix, or all that it wants. */
struct lane_span {
    const struct cached_lane *cached;
    size_t begin;
    size_t end;
    bool is_wanted;
    struct hash request; /* if it is wanted: of the lane's tokens, and which outputs it wants */

    /* Set by the layout: its rows, and where the lane finds what it wants in the outputs. */
    size_t first_row;
    size_t first_logits_row;
    size_t first_hidden_row;
};

/* What the positions of a span, from `begin` on, do to its lane's recurrent state. */
struct span_step {
    const struct lane_span *span;
    size_t begin;
    struct state_step step;
};

struct layout {
    struct pass pass;

    /* How many blocks a lane has in common with another just before it, summed over the lanes.
     * Attention need not fetch those again. */
    size_t shared_reads;

    struct lane_span **order;
    struct pass_row *rows;
    struct state_run *state_runs;
    uint32_t *outputs;
    uint32_t *scored;
    token_id *named;
    block_id *blocks;
    size_t block_capacity;
};

void layout_init(struct layout *layout, size_t max_rows, size_t max_outputs);
void layout_free(struct layout *layout);

/* Makes `pass` anew, from at least one span. With `sorts`, spans that have the same adapter and
 * begin with the same blocks stand together; otherwise they keep their order. The lanes are not
 * needed afterwards. */
void layout_fill(struct layout *layout, size_t slot, struct lane_span *spans, size_t count,
                 bool sorts);

/* Then gives `pass` its runs, from the steps of those spans in the order in which they were made.
 */
void layout_add_steps(struct layout *layout, const struct span_step *steps, size_t count);
