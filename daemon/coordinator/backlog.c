#include "daemon/coordinator/backlog.h"

#include "base/bounds.h"

void backlog_free(struct backlog *backlog)
{
    range_set_free(&backlog->ordinary);
    suspects_free(&backlog->suspects);
    range_set_free(&backlog->isolated);
    range_set_free(&backlog->oversized);
    number_map_free(&backlog->attempts);
    number_map_free(&backlog->crashes);
    number_map_free(&backlog->needed_bytes);
}

void backlog_add(struct backlog *backlog, uint64_t item)
{
    struct range_set *queue = &backlog->ordinary;
    if (range_set_contains(&backlog->isolated, item)) {
        queue = &backlog->isolated;
    } else if (number_map_get(&backlog->needed_bytes, item) > 0) {
        queue = &backlog->oversized;
    }

    range_set_add(queue, (struct range){item, item + 1});
}

void backlog_clear_suspects(struct backlog *backlog, uint64_t crash)
{
    struct range_set items = suspects_take_rest(&backlog->suspects, crash);
    for (size_t i = 0; i < items.count; i++) {
        range_set_add(&backlog->ordinary, items.ranges[i]);
    }
    range_set_free(&items);
}

static void count_one(struct number_map *counts, uint64_t item)
{
    number_map_set(counts, item, number_map_get(counts, item) + 1);
}

void backlog_note_loss(struct backlog *backlog, uint64_t item)
{
    count_one(&backlog->attempts, item);
}

void backlog_note_too_big(struct backlog *backlog, uint64_t item, uint64_t needed_bytes)
{
    count_one(&backlog->attempts, item);
    number_map_set(&backlog->needed_bytes, item, needed_bytes);

    /* It stops being isolated, since only a larger worker can show whether it crashes again. */
    range_set_remove(&backlog->isolated, (struct range){item, item + 1});

    if (backlog->least_needed_bytes == 0 || needed_bytes < backlog->least_needed_bytes) {
        backlog->least_needed_bytes = needed_bytes;
    }
    backlog->most_needed_bytes = size_max(backlog->most_needed_bytes, needed_bytes);
}

void backlog_note_crash(struct backlog *backlog, uint64_t item)
{
    count_one(&backlog->attempts, item);
    count_one(&backlog->crashes, item);
}

bool backlog_is_harmless(const struct backlog *backlog, uint64_t item)
{
    return number_map_get(&backlog->crashes, item) == 0 &&
           number_map_get(&backlog->needed_bytes, item) == 0;
}

bool backlog_find_oversized(const struct backlog *backlog, uint64_t least_bytes,
                            uint64_t most_bytes, uint64_t *item)
{
    if (most_bytes < backlog->least_needed_bytes || least_bytes > backlog->most_needed_bytes) {
        return false;
    }

    for (size_t i = 0; i < backlog->oversized.count; i++) {
        struct range items = backlog->oversized.ranges[i];
        for (*item = items.begin; *item < items.end; ++*item) {
            uint64_t needed_bytes = number_map_get(&backlog->needed_bytes, *item);
            if (least_bytes <= needed_bytes && needed_bytes <= most_bytes) {
                return true;
            }
        }
    }
    return false;
}

static bool dequeue(struct range_set *queue, uint64_t item)
{
    if (!range_set_contains(queue, item)) {
        return false;
    }
    range_set_remove(queue, (struct range){item, item + 1});
    return true;
}

bool backlog_forget(struct backlog *backlog, uint64_t item)
{
    number_map_set(&backlog->attempts, item, 0);
    number_map_set(&backlog->crashes, item, 0);
    number_map_set(&backlog->needed_bytes, item, 0);

    return dequeue(&backlog->ordinary, item) || suspects_remove(&backlog->suspects, item) ||
           dequeue(&backlog->isolated, item) || dequeue(&backlog->oversized, item);
}
