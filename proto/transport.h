/* Carries whole messages between one coordinator and its workers.
 *
 * No call blocks, but for transport_wait. Any message may be lost, late or repeated, and the
 * protocol allows for that, so a message that cannot be queued is simply dropped. Not thread-safe.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* A worker's address. It lasts for the life of one worker process, and is never 0. */
typedef uint64_t peer_id;

#define PEER_COORDINATOR ((peer_id)0)

enum {
    TRANSPORT_MESSAGE_BYTES = 256 << 20, /* the largest message that is carried */
    TRANSPORT_WAIT_DESCRIPTORS = 4,      /* the most that transport_wait watches */
};

/* Each kind of transport has this as its first member. */
struct transport {
    const struct transport_kind *kind;
};

struct transport_kind {
    bool (*send)(struct transport *transport, peer_id to, const void *bytes, size_t size);
    bool (*receive)(struct transport *transport, peer_id *from, struct buffer *out);
    void (*wait)(struct transport *transport, struct pollfd *others, size_t other_count,
                 uint64_t timeout_ms);
    void (*close)(struct transport *transport);
};

/* Queues a message. False when it was dropped: the peer is unknown, or its queue is full. */
bool transport_send(struct transport *transport, peer_id to, const void *bytes, size_t size);

/* Replaces the contents of `out` with the next message; false when none has arrived. */
bool transport_receive(struct transport *transport, peer_id *from, struct buffer *out);

/* Returns once a message has arrived, one of `others` is readable (it sets their `revents`), a
 * signal was caught, or the time is up. */
void transport_wait(struct transport *transport, struct pollfd *others, size_t other_count,
                    uint64_t timeout_ms);

/* Drops what is still queued. Accepts NULL. */
void transport_close(struct transport *transport);
