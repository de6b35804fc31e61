#include "daemon/coordinator/suspects.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

void suspects_free(struct suspects *suspects)
{
    for (size_t i = 0; i < suspects->count; i++) {
        range_set_free(&suspects->halves[i].items);
    }
    free(suspects->halves);
}

static void append(struct suspects *suspects, struct range_set items)
{
    if (items.count == 0) {
        range_set_free(&items);
        return;
    }

    suspects->halves = memory_grow(suspects->halves, &suspects->capacity, suspects->count + 1,
                                   sizeof *suspects->halves);
    suspects->halves[suspects->count++] = (struct suspect_half){suspects->crash_count, items};
}

void suspects_add_crash(struct suspects *suspects, const struct range_set *items)
{
    struct range_set lower = {0};
    struct range_set upper = {0};
    uint64_t room = range_set_size(items) / 2;

    for (size_t i = 0; i < items->count; i++) {
        struct range range = items->ranges[i];
        uint64_t middle = size_min(range.begin + room, range.end);
        range_set_add(&lower, (struct range){range.begin, middle});
        range_set_add(&upper, (struct range){middle, range.end});
        room -= middle - range.begin;
    }

    /* The order alternates, so that bad items at either end do not keep the good ones waiting. */
    bool lower_is_first = ++suspects->crash_count % 2 == 1;
    append(suspects, lower_is_first ? lower : upper);
    append(suspects, lower_is_first ? upper : lower);
}

static struct suspect_half take_at(struct suspects *suspects, size_t position)
{
    struct suspect_half *place = &suspects->halves[position];
    struct suspect_half half = *place;
    memmove(place, place + 1, (--suspects->count - position) * sizeof half);
    return half;
}

struct suspect_half suspects_take(struct suspects *suspects)
{
    return take_at(suspects, 0);
}

struct range_set suspects_take_rest(struct suspects *suspects, uint64_t crash)
{
    for (size_t i = 0; i < suspects->count; i++) {
        if (suspects->halves[i].crash == crash) {
            return take_at(suspects, i).items;
        }
    }
    return (struct range_set){0};
}

bool suspects_remove(struct suspects *suspects, uint64_t item)
{
    for (size_t i = 0; i < suspects->count; i++) {
        struct range_set *items = &suspects->halves[i].items;
        if (!range_set_contains(items, item)) {
            continue;
        }

        range_set_remove(items, (struct range){item, item + 1});
        if (items->count == 0) {
            struct suspect_half empty = take_at(suspects, i);
            range_set_free(&empty.items);
        }
        return true;
    }
    return false;
}
