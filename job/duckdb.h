/* DuckDB's program, run as a child process to read and write Parquet. It reads no start-up file,
 * loads no extension, spills nothing to disk, and has one thread and a cap on its memory. Its time
 * zone is UTC, and it prints each value of a query's one column as a line.
 *
 * The program is $SHEAF_DUCKDB, or else sheaf-duckdb beside this one, or else duckdb on the PATH.
 * One thread must make all the calls on a process. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

/* What SQL calls the process's input and output. DuckDB expands wildcards in the paths that it
 * reads, so a user's file is opened by the caller and used under such a name. */
#define DUCKDB_INPUT "'/dev/stdin'"
#define DUCKDB_OUTPUT "'/dev/stdout'"

struct duckdb;

/* Runs statements whose input is an open file, which stays the caller's. Read what they print from
 * duckdb_stream. */
struct duckdb *duckdb_start_reading(const char *sql, int file, struct error *error);

/* Runs statements whose input the caller writes to duckdb_stream, and whose output is an open file.
 * If the process ends early, writes fail without a SIGPIPE, and duckdb_finish says why. */
struct duckdb *duckdb_start_writing(const char *sql, int file, struct error *error);

FILE *duckdb_stream(const struct duckdb *process);

/* Once all is read or written: waits for the process, and frees it. A statement that failed is
 * ERROR_BAD_INPUT with DuckDB's message, and a crash is ERROR_SYSTEM. */
bool duckdb_finish(struct duckdb *process, struct error *error);

/* Kills the process, and frees it. Accepts NULL. */
void duckdb_abort(struct duckdb *process);

/* Append 'a string', such as a path to write to, or "a name" of a column. */
void duckdb_append_string(struct buffer *sql, const char *text);
void duckdb_append_name(struct buffer *sql, const char *name);
