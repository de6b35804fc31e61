/* Protobuf messages as bytes. Pass a message as `&message->base`. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"

/* Appends the message alone. */
void framing_append(struct buffer *out, const ProtobufCMessage *message);

/* Appends its length as a varint, then the message. */
void framing_append_delimited(struct buffer *out, const ProtobufCMessage *message);

/* A deep copy, released by its type's free_unpacked with a NULL allocator. */
void *framing_copy(const ProtobufCMessage *message) __attribute__((returns_nonnull));
