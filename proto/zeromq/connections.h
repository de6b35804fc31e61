/* How many bytes ZeroMQ holds for each connection of a listener.
 *
 * Its own limits are on one frame's size and on the number of whole messages, so a message of
 * endless frames, or many large ones from many peers, would take all memory. The kernel knows how
 * much ZeroMQ has read from a TCP connection, and the listener how much it was handed: the rest is
 * held. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct connection {
    bool is_open;
    uint64_t delivered_bytes;
};

/* Zero-initialised is empty. */
struct connections {
    struct connection *by_descriptor;
    size_t size;
    size_t capacity;
    size_t open_count;
};

void connections_open(struct connections *connections, int descriptor);
void connections_close(struct connections *connections, int descriptor);

/* Notes that so many of the bytes which came over the wire are no longer held. */
void connections_deliver(struct connections *connections, int descriptor, uint64_t size);

/* Cuts those that hold most, until all fit in the budget. Returns how many it cut. */
size_t connections_enforce(struct connections *connections, uint64_t budget_bytes);

/* Ends a connection, which ZeroMQ then closes. Its peer is free to connect again. */
void connections_cut(struct connections *connections, int descriptor);

void connections_free(struct connections *connections);
