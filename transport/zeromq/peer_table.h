/* The peers that a listener has heard from: the route to each, and the key or user that owns its
 * id. Not thread-safe. */
#pragma once

#include "transport/zeromq/socket.h"

struct peer_entry {
    peer_id peer;
    struct route route;
    struct key key;
    enum peer_role role; /* these two as of its last message */
    struct peer_identity identity;
    uint64_t heard_ms;
};

/* Zero-initialised is empty. */
struct peer_table {
    struct peer_entry *entries; /* sorted by peer */
    size_t count;
    size_t capacity;
};

/* NULL for an unknown peer. The entry lasts until the next is recorded. */
const struct peer_entry *peer_table_find(const struct peer_table *table, peer_id peer);

/* False when the id belongs to another key or user. A full table forgets whoever was silent
 * longest. */
bool peer_table_record(struct peer_table *table, const struct peer_entry *entry);

void peer_table_free(struct peer_table *table);
