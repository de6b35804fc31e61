/* An input as a series of wire messages, and a transport that plays them.
 *
 * Each message follows a byte, which picks its sender, and its length as a varint. So a packed
 * Exchange of exchange.proto is such a series, from one sender. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "transport/wire.h"

struct exchange {
    const uint8_t *at;
    const uint8_t *end;
};

struct exchange_message {
    uint8_t sender;
    const uint8_t *bytes;
    size_t size;
};

struct exchange exchange_open(const void *bytes, size_t size);

/* False at the end. */
bool exchange_next(struct exchange *exchange, struct exchange_message *out);

void exchange_append(struct buffer *out, struct exchange_message message);

/* Unpacks what the code under test has sent, which must be a proper message. */
Sheaf__Envelope *exchange_check_sent(const void *bytes, size_t size);

/* A transport's wait, cut short so that an input takes milliseconds. */
void exchange_pause(struct pollfd *others, size_t other_count);
