/* job.db: its schema, and a thin layer over SQLite. Errors name the file. Not thread-safe.
 *
 * `sql` is always a string literal, by whose address the prepared statement is remembered. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "store/file_names.h"

/* Rises with any change to the tables that an older Sheaf would misread; see
 * docs/reference/formats.md. A store of version 1 stays so: its records have no checksums. */
enum {
    DATABASE_FORMAT_VERSION = 2
};

enum database_access {
    DATABASE_WRITE,   /* for the holder of the folder lock; makes the file */
    DATABASE_RECOVER, /* reads, after undoing any commit that a crash cut short */
    DATABASE_READ,    /* never changes the file */
    DATABASE_SALVAGE, /* reads what it can of a file that is damaged, or was cut short */
};

struct database;

/* A file that is not a Sheaf store, or is of a newer format, is ERROR_BAD_INPUT. */
struct database *database_open(const char *folder, enum database_access access,
                               struct error *error);

/* For a process without the folder lock. It undoes a crashed commit only if nobody has that lock.
 * If the folder has a job's other files, a job.db that is missing or no store counts as damaged. */
struct database *database_open_to_read(const char *folder, struct error *error);

/* Whether the folder's file is a store of a later format, or another program's database. */
bool database_is_foreign(const char *folder);

/* A database without a name, for temporary tables. What spills to disk is gone when it closes. */
struct database *database_open_scratch(struct error *error);

/* Undoes any open transaction. Accepts NULL. */
void database_close(struct database *database);

const char *database_path(const struct database *database);

/* Whether the file was without tables when it was opened. */
bool database_was_blank(const struct database *database);

bool database_has_checksums(const struct database *database);

/* Has SQLite check the whole file, and checks that it is written as Sheaf writes it. */
bool database_check_structure(struct database *database, struct error *error);

bool database_create_tables(struct database *database, struct error *error);

/* Begins a transaction, undoing any that is open. It takes no lock until it reads or writes. */
bool database_begin(struct database *database, struct error *error);
bool database_commit(struct database *database, struct error *error);
void database_undo(struct database *database);

/* Runs statements that have no parameters. */
bool database_run(struct database *database, const char *sql, struct error *error);

/* Sets ERROR_DAMAGED, naming the file, and returns false. */
bool database_fail_damaged(const struct database *database, struct error *error);

/* One use of a statement: start it, bind its parameters in order, take its rows, and end it. After
 * a failure the other calls do nothing, and query_end reports it. */
struct query {
    struct database *database;
    sqlite3_stmt *statement; /* read columns from it with sqlite3_column_* */
    int bound;
    int status;
};

struct query query_start(struct database *database, const char *sql);
void query_bind_number(struct query *query, uint64_t number);

/* The bytes must last until query_end. */
void query_bind_bytes(struct query *query, const void *bytes, size_t size);

/* Binds a record, which it ends with its checksum if the store has them. */
void query_bind_record(struct query *query, struct buffer *record, uint64_t seed);

/* Moves to the next row; false when there are no more. */
bool query_next(struct query *query);

uint64_t query_number(const struct query *query, int column);

/* These three fail the query, as damaged, unless the column holds what they expect. A record comes
 * without its checksum, and lasts until the next row. The caller frees the message, if any. */
void query_bytes(struct query *query, int column, void *out, size_t size);
ProtobufCBinaryData query_record(struct query *query, int column, uint64_t seed);
void *query_message(struct query *query, int column, uint64_t seed,
                    const ProtobufCMessageDescriptor *type);

/* Moves to a row that must be there. */
bool query_require(struct query *query);

/* Fails the query, as damaged, unless `is_sound`. Returns `is_sound`. */
bool query_expect(struct query *query, bool is_sound);

bool query_end(struct query *query, struct error *error);

/* Runs and ends a statement that gives no rows. */
bool query_execute(struct query *query, struct error *error);
