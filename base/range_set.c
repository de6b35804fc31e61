#include "base/range_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

/* The position of the first range that ends after `number`; `count` when there is none. */
static size_t first_ending_after(const struct range_set *set, uint64_t number)
{
    size_t low = 0;
    size_t high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->ranges[middle].end > number) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

/* Puts `count` ranges in the place of those at positions [first, last). */
static void splice(struct range_set *set, size_t first, size_t last, const struct range *ranges,
                   size_t count)
{
    size_t tail = set->count - last;
    set->count = first + count + tail;
    set->ranges = memory_grow(set->ranges, &set->capacity, set->count + 1, sizeof *set->ranges);

    if (first + count != last) {
        memmove(&set->ranges[first + count], &set->ranges[last], tail * sizeof *set->ranges);
    }
    for (size_t i = 0; i < count; i++) {
        set->ranges[first + i] = ranges[i];
    }
}

void range_set_add(struct range_set *set, struct range range)
{
    if (range.begin >= range.end) {
        return;
    }

    size_t first = range.begin == 0 ? 0 : first_ending_after(set, range.begin - 1);
    size_t last = first;
    while (last < set->count && set->ranges[last].begin <= range.end) {
        last++;
    }

    if (first < last && set->ranges[first].begin < range.begin) {
        range.begin = set->ranges[first].begin;
    }
    if (first < last && set->ranges[last - 1].end > range.end) {
        range.end = set->ranges[last - 1].end;
    }
    splice(set, first, last, &range, 1);
}

void range_set_remove(struct range_set *set, struct range range)
{
    size_t first = first_ending_after(set, range.begin);
    size_t last = first;
    while (last < set->count && set->ranges[last].begin < range.end) {
        last++;
    }
    if (range.begin >= range.end || first == last) {
        return;
    }

    struct range kept[2];
    size_t kept_count = 0;
    if (set->ranges[first].begin < range.begin) {
        kept[kept_count++] = (struct range){set->ranges[first].begin, range.begin};
    }
    if (set->ranges[last - 1].end > range.end) {
        kept[kept_count++] = (struct range){range.end, set->ranges[last - 1].end};
    }
    splice(set, first, last, kept, kept_count);
}

bool range_set_contains(const struct range_set *set, uint64_t number)
{
    size_t position = first_ending_after(set, number);
    return position < set->count && set->ranges[position].begin <= number;
}

uint64_t range_set_size(const struct range_set *set)
{
    uint64_t size = 0;
    for (size_t i = 0; i < set->count; i++) {
        size += set->ranges[i].end - set->ranges[i].begin;
    }
    return size;
}

bool range_set_first_gap(const struct range_set *set, struct range within, struct range *out)
{
    size_t next = first_ending_after(set, within.begin);
    if (next < set->count && set->ranges[next].begin <= within.begin) {
        within.begin = set->ranges[next].end;
        next++;
    }
    if (next < set->count && set->ranges[next].begin < within.end) {
        within.end = set->ranges[next].begin;
    }

    if (within.begin >= within.end) {
        return false;
    }
    *out = within;
    return true;
}

bool range_set_first_run(const struct range_set *set, struct range within, struct range *out)
{
    size_t position = first_ending_after(set, within.begin);
    if (position == set->count) {
        return false;
    }

    out->begin = size_max(within.begin, set->ranges[position].begin);
    out->end = size_min(within.end, set->ranges[position].end);
    return out->begin < out->end;
}

void range_set_assign(struct range_set *set, const struct range_set *source)
{
    splice(set, 0, set->count, source->ranges, source->count);
}

void range_set_free(struct range_set *set)
{
    free(set->ranges);
    *set = (struct range_set){0};
}
