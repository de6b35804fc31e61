/* Reads the numbers and strings of a GGUF header in order, and never past the file's end or the
 * header's limit. All are little-endian. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    GGUF_HEADER_LIMIT_BYTES = 64 << 20
};

struct gguf_reader {
    FILE *stream;
    uint64_t file_bytes;
    uint64_t offset_bytes;
    struct error *error;
};

/* Fails unless `count` things of `each_bytes` fit in what is left. Call it before trusting a count
 * that the file gives. */
bool gguf_reader_has_room(struct gguf_reader *reader, uint64_t count, size_t each_bytes);

bool gguf_reader_bytes(struct gguf_reader *reader, size_t size, void *out);

/* A length of 64 bits, and then that many bytes, which replace what `out` holds. */
bool gguf_reader_string(struct gguf_reader *reader, struct buffer *out);

/* A string that names a key or a tensor: short, printable ASCII. */
bool gguf_reader_name(struct gguf_reader *reader, struct buffer *out);
