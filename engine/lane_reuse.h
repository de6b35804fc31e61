/* Lets a lane skip positions that other lanes have computed for the same tokens.
 *
 * It can skip to the end of any whole block, if in each group it gets the blocks that the next
 * position sees: all of them without a window, and otherwise only the last few. Lanes give those
 * back as they move on, so the pools are asked to keep the ones where common prefixes end.
 *
 * A recurrent lane also needs the state at that place. States are too large to keep for each block,
 * so a lane leaves snapshots only where it parts from other lanes that are known or expected.
 * Not thread-safe. */
#pragma once

#include "engine/cached_lane.h"

/* Takes blocks that `source` holds, in place of computing positions before `end`. */
void lane_reuse_borrow(struct cached_lane *cached, const struct cached_lane *source, size_t end);

/* Takes blocks from the prefix cache, in place of computing positions before `end`. */
void lane_reuse_find(struct cached_lane *cached, size_t end);

/* Call before a lane's first rows, if `later` is a lane of the item that will start next. */
void lane_reuse_expect(struct cached_lane *cached, const struct cached_lane *later);

/* Call when a lane that looked in the prefix cache has advanced from `begin`. */
void lane_reuse_note_advance(struct cached_lane *cached, size_t begin);

/* The last position that a lane should skip to, if `follower` is still to borrow from it. Further
 * on, its windows or states would miss the place where they part, and the follower would need a
 * second copy of all before it. SIZE_MAX if there is no such place. */
size_t lane_reuse_limit(const struct cached_lane *cached, const struct cached_lane *follower);
