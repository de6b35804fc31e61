#include "engine/window.h"

#include <stdint.h>

#include "base/bounds.h"
#include "decoding/lane.h"

enum {
    ROLLBACK_TOKENS = LANE_MAX_WANTED
};

size_t window_first_seen(const struct cache_group *group, size_t position)
{
    bool sees_all = group->window == 0 || position < group->window;
    return sees_all ? 0 : (position + 1 - group->window) / KV_BLOCK_TOKENS;
}

size_t window_first_kept(const struct cache_group *group, size_t computed)
{
    return window_first_seen(group, computed - size_min(computed, ROLLBACK_TOKENS));
}

size_t window_most_blocks(const struct cache_group *group, size_t lanes, size_t max_rows)
{
    if (group->window == 0) {
        return SIZE_MAX;
    }

    /* Each lane also reserves the rows that it wants, and may hardly use its first block and its
     * last. The rows of the pass are divided among the lanes. */
    size_t positions = ROLLBACK_TOKENS + group->window + LANE_MAX_WANTED;
    size_t lane_blocks = size_divide_up(positions, KV_BLOCK_TOKENS) + 2;
    return lanes * lane_blocks + size_divide_up(max_rows, KV_BLOCK_TOKENS);
}
