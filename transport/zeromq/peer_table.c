#include "transport/zeromq/peer_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    MOST_ENTRIES = 1 << 15
};

/* Where the peer is, or would go. */
static size_t position_of(const struct directory *directory, peer_id peer)
{
    size_t low = 0;
    size_t high = directory->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (directory->entries[middle].peer < peer) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const struct directory_entry *directory_find(const struct directory *directory, peer_id peer)
{
    size_t position = position_of(directory, peer);
    bool is_known = position < directory->count && directory->entries[position].peer == peer;
    return is_known ? &directory->entries[position] : NULL;
}

static void forget_quietest(struct directory *directory)
{
    struct directory_entry *entries = directory->entries;
    size_t quietest = 0;
    for (size_t i = 1; i < directory->count; i++) {
        if (entries[i].heard_ms < entries[quietest].heard_ms) {
            quietest = i;
        }
    }

    directory->count--;
    memmove(entries + quietest, entries + quietest + 1,
            (directory->count - quietest) * sizeof *entries);
}

static void make_room(struct directory *directory, peer_id peer)
{
    if (directory->count == MOST_ENTRIES) {
        forget_quietest(directory);
    }
    directory->entries = memory_grow(directory->entries, &directory->capacity, directory->count + 1,
                                     sizeof *directory->entries);

    size_t position = position_of(directory, peer);
    struct directory_entry *place = directory->entries + position;
    memmove(place + 1, place, (directory->count - position) * sizeof *place);
    place->peer = peer;
    directory->count++;
}

bool directory_record(struct directory *directory, const struct directory_entry *entry)
{
    const struct directory_entry *known = directory_find(directory, entry->peer);
    if (!known) {
        make_room(directory, entry->peer);
    } else if (strcmp(known->key.text, entry->key.text) != 0) {
        return false;
    }

    directory->entries[position_of(directory, entry->peer)] = *entry;
    return true;
}

void directory_free(struct directory *directory)
{
    free(directory->entries);
    *directory = (struct directory){0};
}
