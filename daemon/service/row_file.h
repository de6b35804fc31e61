/* Rows as a client uploads them: each a packed Row, after its length in four bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/hash.h"
#include "row.pb-c.h"

/* Zero-initialise all but `stream`. The counts cover the rows written or read so far. */
struct row_file {
    FILE *stream;
    uint64_t row_count;
    uint64_t size_bytes;
    struct hash hash;

    struct buffer record;
    Sheaf__Row *row;
};

bool row_file_write(struct row_file *file, const Sheaf__Row *row, struct error *error);

/* Sets `*row` to the next row, which has passed row_check and lasts until the next call, or to NULL
 * at the end. */
bool row_file_read(struct row_file *file, const Sheaf__Row **row, struct error *error);

/* Goes back to the first row, and zeroes the counts. */
void row_file_rewind(struct row_file *file);

/* Closes the stream, if there is one. */
void row_file_close(struct row_file *file);
