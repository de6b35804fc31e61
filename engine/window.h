/* Which blocks of a cache group a lane needs. Without a window, it needs all from the first.
 * Blocks are counted by their place in the lane's table. */
#pragma once

#include <stddef.h>

#include "model/architecture/cache_shape.h"

/* The first block that the row at `position` sees. */
size_t window_first_seen(const struct cache_group *group, size_t position);

/* The first block that a lane keeps once it has computed that many positions. It lies a little
 * before the window, so that a rejected draft can be taken back. */
size_t window_first_kept(const struct cache_group *group, size_t computed);

/* The most blocks that so many lanes hold together, however long they are, if a pass has up to
 * `max_rows` rows. SIZE_MAX without a window. */
size_t window_most_blocks(const struct cache_group *group, size_t lanes, size_t max_rows);
