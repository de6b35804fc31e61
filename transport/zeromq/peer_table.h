/* The peers that a listener has heard from: the way back to each, and the key that owns its id.
 * Not thread-safe. */
#pragma once

#include "transport/zeromq/socket.h"

struct directory_entry {
    peer_id peer;
    struct route route;
    struct key key;
    enum peer_role role; /* as of its last message */
    uint64_t heard_ms;
};

/* Zero-initialised is empty. */
struct directory {
    struct directory_entry *entries; /* sorted by peer */
    size_t count;
    size_t capacity;
};

/* NULL for an unknown peer. The entry lasts until the next is recorded. */
const struct directory_entry *directory_find(const struct directory *directory, peer_id peer);

/* False when the id belongs to another key. A full directory forgets whoever was silent longest. */
bool directory_record(struct directory *directory, const struct directory_entry *entry);

void directory_free(struct directory *directory);
