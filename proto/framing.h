/* Protobuf messages as bytes. Pass a message as `&message->base`. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"

/* Appends the message alone. */
void framing_append(struct buffer *out, const ProtobufCMessage *message);

/* The length that goes before a message in a stream, as a varint. Reading is false at the end. */
void framing_append_length(struct buffer *out, size_t length);
bool framing_read_length(FILE *stream, uint64_t *length);

/* A deep copy, released by its type's free_unpacked with a NULL allocator. */
void *framing_copy(const ProtobufCMessage *message) __attribute__((returns_nonnull));
