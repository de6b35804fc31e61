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

    /* Set by the layout: where the lane finds what it wants, in the outputs of the pass. */
    size_t first_logits_row;
    size_t first_hidden_row;
};

struct layout {
    struct pass pass;

    /* How many blocks a lane has in common with another just before it, summed over the lanes.
     * Attention need not fetch those again. */
    size_t shared_reads;

    struct lane_span **order;
    struct pass_row *rows;
    uint32_t *outputs;
    uint32_t *scored;
    token_id *named;
    block_id *blocks;
    size_t block_capacity;
};

void layout_init(struct layout *layout, size_t max_rows, size_t max_outputs);
void layout_free(struct layout *layout);

/* Makes `pass` anew, from at least one span. With `sorts`, spans that begin with the same blocks
 * stand together; otherwise they keep their order. The lanes are not needed afterwards. */
void layout_fill(struct layout *layout, size_t slot, struct lane_span *spans, size_t count,
                 bool sorts);
