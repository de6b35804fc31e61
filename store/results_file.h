/* results.pb: a job's header and then each result, each after its length. It stands alone: its
 * records have checksums, and each row's first result has the rest of that row. A file that was
 * written in format version 1 has neither, and is checked against its digest. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"
#include "store/file_names.h"

void results_file_append_header(struct buffer *out, const Sheaf__JobHeader *header);

/* `row` is the result's if that is the row's first, and otherwise NULL. */
void results_file_append_result(struct buffer *out, const Sheaf__Result *result,
                                const Sheaf__Row *row);

/* Reads a file from its start. What is wrong with it is ERROR_DAMAGED. Not thread-safe. */
struct results_file;

struct results_file *results_file_open(const char *path, struct error *error);

/* Accepts NULL. */
void results_file_close(struct results_file *file);

const Sheaf__JobHeader *results_file_header(const struct results_file *file);

/* Whether it has checksums and whole rows. */
bool results_file_has_rows(const struct results_file *file);

/* Sets `*result` to the next whole result, or to NULL at the end. It lasts until the next call. */
bool results_file_next(struct results_file *file, const Sheaf__Result **result,
                       struct error *error);

/* The next result whose checksum holds, passing over the others; NULL at the end. */
const Sheaf__Result *results_file_next_intact(struct results_file *file);

/* The row of the last result, valid as long as that is; NULL if the row's first result was skipped.
 * In a file without whole rows it has only the fields that the result repeats. */
const Sheaf__Row *results_file_row(const struct results_file *file);

void results_file_rewind(struct results_file *file);

/* Reads all of a file, and returns its header if nothing is wrong. The caller frees it. */
Sheaf__JobHeader *results_file_check(const char *path, struct error *error);
