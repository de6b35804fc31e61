/* What a peer was asked to send before it knew who listens. Not thread-safe. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum {
    HELD_MESSAGES = 64
};

/* Zero-initialised is empty. */
struct held_messages {
    struct buffer messages[HELD_MESSAGES];
    size_t count;
};

/* Keeps a copy. False when there is no room. */
bool held_messages_add(struct held_messages *held, const void *bytes, size_t size);

/* Both leave it empty. */
void held_messages_send(struct held_messages *held, void *socket);
void held_messages_free(struct held_messages *held);
