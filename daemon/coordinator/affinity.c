#include "daemon/coordinator/affinity.h"

#include "base/bounds.h"

/* How far `number` is from the next start of a row. A row of more than `most` items is for several
 * workers. */
static uint64_t rest_of_row(const struct coordinator *self, uint64_t number, uint64_t most)
{
    struct range row = self->options.typical_row;
    uint64_t size = row.end - row.begin;
    return size == 0 || size > most ? 0 : (row.end % size + size - number % size) % size;
}

/* The first `count` items, and the rest of the last one's row. */
static struct range head_of(const struct coordinator *self, struct range items, uint64_t count,
                            uint64_t most)
{
    uint64_t end = items.begin + count;
    items.end = size_min(items.end, end + rest_of_row(self, end, most));
    return items;
}

/* At most the last `count` items, from the start of a row if one starts among them. */
static struct range tail_of(const struct coordinator *self, struct range items, uint64_t count,
                            uint64_t most)
{
    items.begin = items.end - size_min(count, items.end - items.begin);
    uint64_t rest = rest_of_row(self, items.begin, most);
    items.begin += items.begin + rest < items.end ? rest : 0;
    return items;
}

static bool find_unclaimed(const struct coordinator *self, struct range *out)
{
    const struct range_set *waiting = &self->backlog.ordinary;
    for (size_t i = 0; i < waiting->count; i++) {
        if (range_set_first_gap(&self->affinity, waiting->ranges[i], out)) {
            return true;
        }
    }
    return false;
}

struct range affinity_take(struct coordinator *self, struct lease_holder *holder, uint64_t room,
                           uint64_t share, uint64_t most)
{
    struct range_set *waiting = &self->backlog.ordinary;
    struct range items;

    if (range_set_first_run(waiting, holder->affinity_range, &items)) {
        items = head_of(self, items, room, most);
    } else if (find_unclaimed(self, &items)) {
        uint64_t length = size_min(share / 2, AFFINITY_BATCHES * holder->capacity);
        holder->affinity_range = head_of(self, items, size_max(length, room), most);
        range_set_add(&self->affinity, holder->affinity_range);
        items = head_of(self, holder->affinity_range, room, most);
    } else {
        /* From the end of another worker's range, which that worker would reach last. */
        items = tail_of(self, waiting->ranges[waiting->count - 1], room, most);
    }

    range_set_remove(waiting, items);
    return items;
}
