#include "transport/zeromq/peer_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    MOST_ENTRIES = 1 << 15
};

/* Where the peer is, or would go. */
static size_t position_of(const struct peer_table *table, peer_id peer)
{
    size_t low = 0;
    size_t high = table->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->entries[middle].peer < peer) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const struct peer_entry *peer_table_find(const struct peer_table *table, peer_id peer)
{
    size_t position = position_of(table, peer);
    bool is_known = position < table->count && table->entries[position].peer == peer;
    return is_known ? &table->entries[position] : NULL;
}

static void forget_quietest(struct peer_table *table)
{
    struct peer_entry *entries = table->entries;
    size_t quietest = 0;
    for (size_t i = 1; i < table->count; i++) {
        if (entries[i].heard_ms < entries[quietest].heard_ms) {
            quietest = i;
        }
    }

    table->count--;
    memmove(entries + quietest, entries + quietest + 1,
            (table->count - quietest) * sizeof *entries);
}

static void make_room(struct peer_table *table, peer_id peer)
{
    if (table->count == MOST_ENTRIES) {
        forget_quietest(table);
    }
    table->entries =
        memory_grow(table->entries, &table->capacity, table->count + 1, sizeof *table->entries);

    size_t position = position_of(table, peer);
    struct peer_entry *place = table->entries + position;
    memmove(place + 1, place, (table->count - position) * sizeof *place);
    place->peer = peer;
    table->count++;
}

/* A key stays the same when its file is renamed. */
static bool is_same_holder(const struct peer_entry *a, const struct peer_entry *b)
{
    return strcmp(a->key.text, b->key.text) == 0 &&
           (a->key.text[0] != '\0' || strcmp(a->identity.name, b->identity.name) == 0);
}

bool peer_table_record(struct peer_table *table, const struct peer_entry *entry)
{
    const struct peer_entry *known = peer_table_find(table, entry->peer);
    if (!known) {
        make_room(table, entry->peer);
    } else if (!is_same_holder(known, entry)) {
        return false;
    }

    table->entries[position_of(table, entry->peer)] = *entry;
    return true;
}

void peer_table_free(struct peer_table *table)
{
    free(table->entries);
    *table = (struct peer_table){0};
}
