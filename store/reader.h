/* Reads the results that a job had when the reader was opened, ordered by row, point and sample.
 * The job may be running: the store is locked only while one small batch is read.
 * All that it reads is checked, and what is wrong is ERROR_DAMAGED. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

struct reader;

/* `path` is a job's folder, or a results.pb. A folder is read from its job.db or, without one, from
 * its results.pb. ERROR_BAD_INPUT unless it holds a sealed job. */
struct reader *reader_open(const char *path, struct error *error);

/* Accepts NULL. */
void reader_close(struct reader *reader);

/* With the totals of the results that the reader gives. A file of format version 1 may lack `cut`,
 * which reader_count_cut then adds by reading all results, before any other is read. */
const Sheaf__JobHeader *reader_header(const struct reader *reader);
bool reader_count_cut(struct reader *reader, struct error *error);

/* Sets `*result` to the next whole result, or to NULL at the end. It lasts until the next call.
 * It fails at the end if results that the totals count were missing. */
bool reader_next(struct reader *reader, const Sheaf__Result **result, struct error *error);

/* The row of that result, which also lasts until the next reader_next. */
const Sheaf__Row *reader_row(const struct reader *reader);

/* The variant of the seal at that result's point. The row, too, is as it is at that point. */
const Sheaf__Seal *reader_seal(const struct reader *reader);

/* ERROR_BAD_INPUT if its rows have only what their results repeat, as in an old results.pb. */
bool reader_require_rows(const struct reader *reader, struct error *error);

/* Starts again from the first of the same results. */
void reader_rewind(struct reader *reader);
