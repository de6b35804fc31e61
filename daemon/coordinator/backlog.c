#include "daemon/coordinator/backlog.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    CRASHES_TO_SUSPECT = 2,
    CRASHES_TO_FAIL = CRASHES_TO_SUSPECT + 2,
};

void backlog_free(struct backlog *backlog)
{
    range_set_free(&backlog->ordinary);
    range_set_free(&backlog->suspects);
    range_set_free(&backlog->oversized);
    free(backlog->setbacks);
    *backlog = (struct backlog){0};
}

/* Finds where the item's setback is, or would be. */
static bool find(const struct backlog *backlog, uint64_t item, size_t *position)
{
    size_t low = 0;
    size_t high = backlog->setback_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (backlog->setbacks[middle].item < item) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *position = low;
    return low < backlog->setback_count && backlog->setbacks[low].item == item;
}

struct setback backlog_setback(const struct backlog *backlog, uint64_t item)
{
    size_t position;
    return find(backlog, item, &position) ? backlog->setbacks[position]
                                          : (struct setback){.item = item};
}

static struct setback *count_attempt(struct backlog *backlog, uint64_t item)
{
    size_t position;
    if (!find(backlog, item, &position)) {
        backlog->setbacks = memory_grow(backlog->setbacks, &backlog->setback_capacity,
                                        backlog->setback_count + 1, sizeof *backlog->setbacks);
        struct setback *place = &backlog->setbacks[position];
        memmove(place + 1, place, (backlog->setback_count - position) * sizeof *place);
        *place = (struct setback){.item = item};
        backlog->setback_count++;
    }

    backlog->setbacks[position].attempts++;
    return &backlog->setbacks[position];
}

static void enqueue(struct backlog *backlog, const struct setback *setback)
{
    struct range_set *queue = &backlog->ordinary;
    if (setback->needed_bytes > 0) {
        queue = &backlog->oversized;
    } else if (setback->crashes >= CRASHES_TO_SUSPECT) {
        queue = &backlog->suspects;
    }

    range_set_add(queue, (struct range){setback->item, setback->item + 1});
}

void backlog_return(struct backlog *backlog, uint64_t item)
{
    enqueue(backlog, count_attempt(backlog, item));
}

void backlog_return_oversized(struct backlog *backlog, uint64_t item, uint64_t needed_bytes)
{
    struct setback *setback = count_attempt(backlog, item);
    setback->needed_bytes = needed_bytes;
    enqueue(backlog, setback);
}

bool backlog_return_crashed(struct backlog *backlog, uint64_t item)
{
    struct setback *setback = count_attempt(backlog, item);
    setback->crashes++;
    enqueue(backlog, setback);
    return setback->crashes >= CRASHES_TO_FAIL;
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
    size_t position;
    if (find(backlog, item, &position)) {
        struct setback *place = &backlog->setbacks[position];
        backlog->setback_count--;
        memmove(place, place + 1, (backlog->setback_count - position) * sizeof *place);
    }

    return dequeue(&backlog->ordinary, item) || dequeue(&backlog->suspects, item) ||
           dequeue(&backlog->oversized, item);
}
