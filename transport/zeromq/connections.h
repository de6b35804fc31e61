/* A listener's connections: whose they are, and how many bytes ZeroMQ holds for each.
 *
 * A frame names its connection by a descriptor, which may have passed to another user's connection
 * by the time that the frame is read. So handshakes are numbered from 1, a frame bears the number
 * of its own, and each descriptor records since which number all its connections were one user's.
 *
 * ZeroMQ's own limits are on one frame's size and on the number of whole messages, so a message of
 * endless frames, or many large ones from many peers, would take all memory. The kernel knows how
 * much ZeroMQ has read from a TCP connection, and the listener how much it was handed: the rest is
 * held. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "transport/zeromq/accounts.h"

struct connection {
    bool is_open;
    bool is_new;             /* its user has not been checked */
    uint64_t admitted_since; /* 0 for never */
    struct account_name user;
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

/* An open connection whose user is to be checked, or -1. Each is given once. */
int connections_take_new(struct connections *connections);

/* The verdict on it, which must precede the answer to its handshake. A refusal cuts it. */
void connections_admit(struct connections *connections, int descriptor, struct account_name user,
                       uint64_t next_handshake);
void connections_refuse(struct connections *connections, int descriptor);

/* The user who made that handshake. NULL if they were refused, or it can no longer be told. */
const struct account_name *connections_user(const struct connections *connections, int descriptor,
                                            uint64_t handshake);

/* Notes that so many of the bytes which came over the wire are no longer held. */
void connections_deliver(struct connections *connections, int descriptor, uint64_t size);

/* Cuts those that hold most, until all fit in the limit. Returns how many it cut. */
size_t connections_enforce(struct connections *connections, uint64_t limit_bytes);

/* Ends a connection, which ZeroMQ then closes. Its peer is free to connect again. */
void connections_cut(struct connections *connections, int descriptor);

void connections_free(struct connections *connections);
