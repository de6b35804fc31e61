#include "engine/state_list.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

static size_t count_own(size_t lanes, bool are_marked)
{
    return are_marked ? 2 * lanes : lanes;
}

size_t state_list_usual_count(size_t lanes, bool are_marked)
{
    /* Forks also hold the state that they start from, which at least two of them share. */
    return count_own(lanes, are_marked) + lanes / 2;
}

size_t state_list_most_count(size_t lanes, bool are_marked)
{
    /* Each may start from a snapshot of its own. */
    return count_own(lanes, are_marked) + lanes;
}

static struct lane_state *last_written(const struct state_list *list)
{
    return list->written_count > 0 ? &list->states[list->written_count - 1] : NULL;
}

static size_t last_position(const struct state_list *list)
{
    return list->written_count > 0 ? last_written(list)->position : 0;
}

static void insert(struct state_list *list, size_t index, struct lane_state state)
{
    list->states = memory_grow(list->states, &list->capacity, list->count + 1, sizeof state);
    memmove(list->states + index + 1, list->states + index, (list->count - index) * sizeof state);
    list->states[index] = state;
    list->count++;
}

static void truncate_list(struct state_list *list, size_t count)
{
    while (list->count > count) {
        block_pool_release(list->pool, list->states[--list->count].block);
    }
    list->written_count = size_min(list->written_count, count);
}

static void cancel_reservation(struct state_list *list)
{
    truncate_list(list, list->written_count);

    struct lane_state *last = last_written(list);
    if (last != NULL) {
        *last = (struct lane_state){last->block, last->position, .goal = last->position};
    }
}

block_id state_list_get(const struct state_list *list, size_t position)
{
    for (size_t i = 0; i < list->written_count; i++) {
        const struct lane_state *state = &list->states[i];
        if (state->position == position && state->goal == position) {
            return state->block;
        }
    }
    return NO_BLOCK;
}

void state_list_share(struct state_list *list, block_id block, size_t position)
{
    assert(position > last_position(list));
    cancel_reservation(list);

    block_pool_retain(list->pool, block);
    insert(list, list->written_count++, (struct lane_state){block, position, .goal = position});
}

size_t state_list_go_back(struct state_list *list, size_t position)
{
    cancel_reservation(list);
    while (last_position(list) > position) {
        truncate_list(list, list->count - 1);
    }
    return last_position(list);
}

void state_list_trim(struct state_list *list, size_t mark)
{
    cancel_reservation(list);

    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct lane_state state = list->states[i];
        bool is_last = i + 1 == list->count;
        if (is_last || (state.position <= mark && mark < list->states[i + 1].position)) {
            list->states[kept++] = state;
        } else {
            block_pool_release(list->pool, state.block);
        }
    }
    list->count = kept;
    list->written_count = kept;
}

static bool take(struct state_list *list, size_t index, struct lane_state state)
{
    if (!block_pool_take(list->pool, &state.block)) {
        return false;
    }
    insert(list, index, state);
    return true;
}

/* The state whose goal is that position. If one would pass it, another takes over from there. NULL
 * when the budget is spent. */
static struct lane_state *stop_at(struct state_list *list, size_t position)
{
    size_t index = 0;
    while (list->states[index].goal < position) {
        index++;
    }

    struct lane_state passing = list->states[index];
    if (passing.goal > position) {
        if (!take(list, index + 1, passing)) {
            return NULL;
        }
        list->states[index].goal = position;
        list->states[index].is_snapshot = false;
    }
    return &list->states[index];
}

static bool is_reserved_for(const struct state_list *list, size_t position)
{
    return last_position(list) < position && position <= list->states[list->count - 1].goal;
}

bool state_list_reserve(struct state_list *list, size_t end, size_t mark)
{
    assert(end > last_position(list));
    cancel_reservation(list);

    struct lane_state *last = last_written(list);
    if (last != NULL && last->position != mark && block_pool_is_private(list->pool, last->block)) {
        last->goal = end;
    } else if (!take(list, list->count, (struct lane_state){.goal = end})) {
        return false;
    }
    return !is_reserved_for(list, mark) || stop_at(list, mark) != NULL;
}

void state_list_add_snapshot(struct state_list *list, size_t position)
{
    struct lane_state *state = is_reserved_for(list, position) ? stop_at(list, position) : NULL;
    if (state != NULL) {
        state->is_snapshot = true;
    }
}

struct state_step state_list_advance(struct state_list *list, size_t end)
{
    struct lane_state *state = last_written(list);
    block_id from = state != NULL ? state->block : NO_BLOCK;
    if (state == NULL || state->position == state->goal) {
        assert(list->states != NULL && list->written_count < list->count);
        state = &list->states[list->written_count++];
    }

    state->position = size_min(end, state->goal);
    bool is_snapshot = state->is_snapshot && state->position == state->goal;
    return (struct state_step){from, state->block, state->position, is_snapshot};
}

void state_list_free(struct state_list *list)
{
    truncate_list(list, 0);
    free(list->states);
}
