/* The checksum that ends a stored record. It is written as the protobuf field `checksum`, so a
 * record is still its message. The seed lets it cover values that are kept beside the record. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

enum {
    CHECKSUM_BYTES = 10
};

/* Ends the record that begins at `start` of the buffer. */
void checksum_append(struct buffer *out, size_t start, uint64_t seed);

/* Whether the record ends with a checksum, right or wrong. */
bool checksum_is_present(const void *record, size_t size);

/* Whether it ends with the right one. */
bool checksum_holds(const void *record, size_t size, uint64_t seed);
