/* The recurrent states that a lane holds, in the order of their positions.
 *
 * A state stands for all the tokens before its position, and cannot be wound back. So a lane can go
 * on only from where it has one. A pass advances the last state in place if no one else needs it,
 * and otherwise reads it and writes another. The lane holds on to all that a pass reads or writes
 * until it is next trimmed. Zero it and set `pool`. Not thread-safe. */
#pragma once

#include "engine/block_pool.h"

struct lane_state {
    block_id block;
    size_t position;
    size_t goal;      /* the position at which the coming pass may leave it */
    bool is_snapshot; /* it is to be published at its goal */
};

struct state_list {
    struct block_pool *pool; /* NULL for a model without recurrent layers */
    struct lane_state *states;
    size_t written_count; /* the others are reserved, and have only a goal */
    size_t count;
    size_t capacity;
};

/* The rows up to a position take one state to another, or to itself. */
struct state_step {
    block_id from; /* NO_BLOCK at the start of a sequence */
    block_id to;
    size_t end;
    bool is_snapshot; /* `to` is then ready to be published */
};

/* How many states so many lanes of an item hold in most passes, and at most. */
size_t state_list_usual_count(size_t lanes, bool are_marked);
size_t state_list_most_count(size_t lanes, bool are_marked);

/* The state that stays at this position through the coming pass, or NO_BLOCK. */
block_id state_list_get(const struct state_list *list, size_t position);

/* Appends a state that has other holders, or is published. It gives back what was reserved. */
void state_list_share(struct state_list *list, block_id block, size_t position);

/* Gives back the states after `position`. Returns the position of the last that is left, or 0. */
size_t state_list_go_back(struct state_list *list, size_t position);

/* Keeps only the last state, and the last at or before `mark`. */
void state_list_trim(struct state_list *list, size_t mark);

/* Gets the states for going on to `end` and leaving one at `mark`. False when the budget is spent.
 */
bool state_list_reserve(struct state_list *list, size_t end, size_t mark);

/* Leaves a snapshot at a position that has been reserved for, if the budget has room. */
void state_list_add_snapshot(struct state_list *list, size_t position);

/* Records that the coming pass goes on towards `end`, as far as one step takes it. */
struct state_step state_list_advance(struct state_list *list, size_t end);

void state_list_free(struct state_list *list);
