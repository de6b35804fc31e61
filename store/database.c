#include "store/database.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/version.h"
#include "store/checksum.h"
#include "store/file_names.h"
#include "store/folder_lock.h"
#include "store/lockless.h"

enum {
    APPLICATION_ID = 0x53484546, /* "SHEF" */
    WRITER_PATIENCE_MS = 5 * 1000,
    READER_PATIENCE_MS = 10 * 60 * 1000, /* an intake locks readers out from start to seal */
    READER_SLEEP_MS = 10,
    READER_SILENCE_MS = 1000,
};

/* Results are appended in order of arrival, and only their small index is kept in input order. */
static const char schema[] =
    "CREATE TABLE header (only INTEGER PRIMARY KEY, record BLOB);"
    "CREATE TABLE progress (only INTEGER PRIMARY KEY, item_count INTEGER, total INTEGER,"
    "  done INTEGER, failed INTEGER, prompt_tokens INTEGER, completion_tokens INTEGER,"
    "  digest BLOB, finished BLOB);"
    "CREATE TABLE rows (row INTEGER PRIMARY KEY, line INTEGER, hash BLOB, record BLOB);"
    "CREATE TABLE layouts (layout INTEGER PRIMARY KEY, runs BLOB UNIQUE);"
    "CREATE TABLE spans (first_item INTEGER PRIMARY KEY, item_count INTEGER, row INTEGER,"
    "  layout INTEGER);"
    "CREATE INDEX spans_by_row ON spans (row);"
    "CREATE TABLE results (arrival INTEGER PRIMARY KEY AUTOINCREMENT, row INTEGER, point INTEGER,"
    "  sample INTEGER, item INTEGER, failed INTEGER, hash BLOB, record BLOB);"
    "CREATE UNIQUE INDEX results_in_order ON results (row, point, sample);"
    "CREATE INDEX failures ON results (row, item) WHERE failed;";

/* A write-ahead log would need shared memory, which network file systems lack. */
static const char writer_settings[] = "PRAGMA journal_mode = DELETE;"
                                      "PRAGMA synchronous = EXTRA;"
                                      "PRAGMA secure_delete = OFF;"
                                      "PRAGMA cache_size = -32768;"
                                      "PRAGMA temp.cache_size = -32768;";

struct prepared {
    const char *sql;
    sqlite3_stmt *statement;
};

struct database {
    sqlite3 *connection;
    char *path;
    bool was_blank;
    bool has_checksums;

    struct prepared *prepared;
    size_t prepared_count;
    size_t prepared_capacity;
};

bool database_fail_damaged(const struct database *database, struct error *error)
{
    return error_set(error, ERROR_DAMAGED, "%s is damaged; running the job again heals it",
                     database->path);
}

static bool has_moved(const struct database *database)
{
    int is_moved = 0;
    sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_HAS_MOVED, &is_moved);
    return is_moved != 0;
}

static bool fail(const struct database *database, int status, struct error *error)
{
    /* Sheaf breaks no constraint unless the tables disagree with each other, and its statements are
     * in error only if the schema is. */
    if (status == SQLITE_CORRUPT || status == SQLITE_CONSTRAINT || status == SQLITE_ERROR ||
        status == SQLITE_MISMATCH) {
        return database_fail_damaged(database, error);
    }

    int detail = status == SQLITE_READONLY ? sqlite3_extended_errcode(database->connection) : 0;
    if (detail == SQLITE_READONLY_DBMOVED) {
        return error_set(error, ERROR_DAMAGED, "%s was removed or replaced while in use",
                         database->path);
    }
    if (detail == SQLITE_READONLY_ROLLBACK && has_moved(database)) {
        return error_set(error, ERROR_SYSTEM, "%s was replaced while it was being read: try again",
                         database->path);
    }
    if (detail == SQLITE_READONLY_ROLLBACK) {
        return error_set(error, ERROR_SYSTEM,
                         "%s has an unfinished commit: if its writer has died, try again in %d "
                         "seconds, with the right to write there",
                         database->path, FOLDER_LOCK_SILENCE_MS / 1000);
    }

    if (status == LOCKLESS_OVERTAKEN) {
        return error_set(error, ERROR_SYSTEM,
                         "%s changed while it was being read, on a file system without locks: try "
                         "again, with the right to write there",
                         database->path);
    }

    int system_errno = sqlite3_system_errno(database->connection);
    if ((status == SQLITE_IOERR || status == SQLITE_CANTOPEN) && system_errno != 0) {
        return error_set(error, ERROR_SYSTEM, "%s: %s: %s", database->path, sqlite3_errstr(status),
                         strerror(system_errno));
    }

    enum error_code code = status == SQLITE_NOTADB ? ERROR_BAD_INPUT : ERROR_SYSTEM;
    return error_set(error, code, "%s: %s", database->path, sqlite3_errstr(status));
}

static int wait_for_writer(void *context, int sleeps)
{
    const struct database *database = context;
    if (sleeps == READER_SILENCE_MS / READER_SLEEP_MS) {
        log_write(LOG_LEVEL_INFO,
                  "waiting for %s, which a run is writing, as when it reads its prompts",
                  database->path);
    }

    sqlite3_sleep(READER_SLEEP_MS);
    return sleeps < READER_PATIENCE_MS / READER_SLEEP_MS;
}

static bool check_format(struct database *database, struct error *error)
{
    struct query query = query_start(database, "SELECT application_id, user_version,"
                                               "  (SELECT count(*) FROM sqlite_master)"
                                               " FROM pragma_application_id, pragma_user_version");
    uint64_t application = 0;
    uint64_t version = 0;
    if (query_require(&query)) {
        application = query_number(&query, 0);
        version = query_number(&query, 1);
        database->was_blank = application == 0 && version == 0 && query_number(&query, 2) == 0;
    }
    if (!query_end(&query, error)) {
        return false;
    }

    if (!database->was_blank && application != APPLICATION_ID) {
        return error_set(error, ERROR_BAD_INPUT, "%s is not a Sheaf job", database->path);
    }
    if (!database->was_blank && version == 0) {
        return database_fail_damaged(database, error);
    }
    database->has_checksums = version != 1;
    return version_check(database->path, version, DATABASE_FORMAT_VERSION, error);
}

/* With that pragma SQLite tolerates a truncated file and a broken schema. The version number may
 * itself be damaged, so the records are taken to have checksums unless it is exactly 1. */
static bool prepare_salvage(struct database *database, struct error *error)
{
    if (!database_run(database, "PRAGMA writable_schema = ON", error)) {
        return false;
    }
    struct query query = query_start(database, "PRAGMA user_version");
    database->has_checksums = query_require(&query) && query_number(&query, 0) != 1;
    return query_end(&query, error);
}

static bool connect(struct database *database, enum database_access access, struct error *error)
{
    static const int modes[] = {
        [DATABASE_WRITE] = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
        [DATABASE_RECOVER] = SQLITE_OPEN_READWRITE,
        [DATABASE_READ] = SQLITE_OPEN_READONLY,
        [DATABASE_SALVAGE] = SQLITE_OPEN_READWRITE,
    };

    /* SQLite would make it 644 at most, whatever the umask allows. It reports any failure. */
    if (access == DATABASE_WRITE) {
        mknod(database->path, S_IFREG | DEFFILEMODE, 0);
    }

    /* SQLite would take a path that starts with "file:" for a URI. */
    char *path = memory_format("%s%s", database->path[0] == '/' ? "" : "./", database->path);
    int status =
        sqlite3_open_v2(path, &database->connection, modes[access] | SQLITE_OPEN_NOMUTEX, NULL);
    free(path);
    if (status != SQLITE_OK) {
        return fail(database, status, error);
    }

    bool writes = access == DATABASE_WRITE;
    lockless_adopt(database->connection, writes);
    if (writes) {
        sqlite3_busy_timeout(database->connection, WRITER_PATIENCE_MS);
    } else {
        sqlite3_busy_handler(database->connection, wait_for_writer, database);
    }
    if (access == DATABASE_SALVAGE) {
        return prepare_salvage(database, error);
    }
    return check_format(database, error) &&
           (!writes || database_run(database, writer_settings, error));
}

struct database *database_open(const char *folder, enum database_access access, struct error *error)
{
    struct database *database = memory_allocate(1, sizeof *database);
    database->path = memory_format("%s/" DATABASE_FILE, folder);

    if (!connect(database, access, error)) {
        database_close(database);
        return NULL;
    }
    return database;
}

static struct database *open_sealed(const char *folder, struct error *error)
{
    if (!file_exists_in(folder, DATABASE_FILE)) {
        error_set(error, ERROR_BAD_INPUT, "%s is not a job folder: %s", folder,
                  file_is_folder(folder) ? "it has no " DATABASE_FILE : "no such folder");
        return NULL;
    }

    /* Where locks fail between hosts, a live writer's journal looks like one left by a crash. So
     * does the journal of a job.db that has replaced this one, which is why a reader recovers only
     * now. */
    if (file_exists_in(folder, DATABASE_FILE "-journal") && !folder_lock_is_present(folder)) {
        struct error ignored;
        database_close(database_open(folder, DATABASE_RECOVER, &ignored));
    }

    struct database *database = database_open(folder, DATABASE_READ, error);
    if (database != NULL && database->was_blank) {
        error_set(error, ERROR_BAD_INPUT, "%s holds no job yet: its prompts have not all been read",
                  folder);
        database_close(database);
        return NULL;
    }
    return database;
}

static bool held_a_store(const char *folder)
{
    return file_exists_in(folder, STATUS_FILE) &&
           (file_exists_in(folder, HEADER_COPY_FILE) || file_exists_in(folder, RESULTS_FILE));
}

struct database *database_open_to_read(const char *folder, struct error *error)
{
    struct database *database = open_sealed(folder, error);
    if (database == NULL && error->code == ERROR_BAD_INPUT && held_a_store(folder) &&
        !database_is_foreign(folder)) {
        error_set(error, ERROR_DAMAGED,
                  "%s/" DATABASE_FILE " is damaged or missing; running the job again heals it",
                  folder);
    }
    return database;
}

bool database_is_foreign(const char *folder)
{
    struct error ignored;
    struct database *database = database_open(folder, DATABASE_SALVAGE, &ignored);
    if (database == NULL) {
        return false;
    }

    struct query query = query_start(
        database, "SELECT application_id, user_version,"
                  "  (SELECT count(*) > 0 AND total(name = 'spans_by_row') = 0 FROM sqlite_master)"
                  " FROM pragma_application_id, pragma_user_version");
    bool is_foreign = false;
    if (query_next(&query)) {
        bool is_later = query_number(&query, 1) > DATABASE_FORMAT_VERSION;
        bool has_other_tables = query_number(&query, 2);
        is_foreign = query_number(&query, 0) == APPLICATION_ID ? is_later : has_other_tables;
    }
    query_end(&query, &ignored);
    database_close(database);
    return is_foreign;
}

struct database *database_open_scratch(struct error *error)
{
    struct database *database = memory_allocate(1, sizeof *database);
    database->path = memory_copy_string("a temporary database");

    int status = sqlite3_open("", &database->connection);
    bool ok = status == SQLITE_OK ? database_run(database, writer_settings, error)
                                  : fail(database, status, error);
    if (!ok) {
        database_close(database);
        return NULL;
    }
    return database;
}

void database_close(struct database *database)
{
    if (database == NULL) {
        return;
    }

    for (size_t i = 0; i < database->prepared_count; i++) {
        sqlite3_finalize(database->prepared[i].statement);
    }
    sqlite3_close(database->connection);
    free(database->prepared);
    free(database->path);
    free(database);
}

const char *database_path(const struct database *database)
{
    return database->path;
}

bool database_was_blank(const struct database *database)
{
    return database->was_blank;
}

bool database_has_checksums(const struct database *database)
{
    return database->has_checksums;
}

static bool check_schema(struct database *database, struct error *error)
{
    struct query query = query_start(database, "SELECT sql FROM sqlite_master WHERE sql NOT NULL"
                                               " AND name NOT IN ('sqlite_sequence', 'cut_count')");
    while (query_next(&query)) {
        const char *sql = (const char *)sqlite3_column_text(query.statement, 0);
        query_expect(&query, sql != NULL && strstr(schema, sql) != NULL);
    }
    return query_end(&query, error);
}

bool database_check_structure(struct database *database, struct error *error)
{
    struct query query = query_start(database, "PRAGMA integrity_check(1)");
    if (query_require(&query)) {
        const char *verdict = (const char *)sqlite3_column_text(query.statement, 0);
        query_expect(&query, verdict != NULL && strcmp(verdict, "ok") == 0);
    }
    if (!query_end(&query, error) || !check_schema(database, error)) {
        return false;
    }

    /* One byte of the file's header tells SQLite that it may only be read. */
    int status = sqlite3_exec(database->connection, "BEGIN IMMEDIATE", NULL, NULL, NULL);
    database_undo(database);
    return status != SQLITE_READONLY || sqlite3_db_readonly(database->connection, "main") ||
           database_fail_damaged(database, error);
}

bool database_run(struct database *database, const char *sql, struct error *error)
{
    int status = sqlite3_exec(database->connection, sql, NULL, NULL, NULL);
    return status == SQLITE_OK || fail(database, status, error);
}

bool database_create_tables(struct database *database, struct error *error)
{
    char *sql = memory_format("PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
                              APPLICATION_ID, DATABASE_FORMAT_VERSION, schema);
    bool ok = database_run(database, sql, error);
    free(sql);
    return ok;
}

bool database_begin(struct database *database, struct error *error)
{
    database_undo(database);
    return database_run(database, "BEGIN", error);
}

bool database_commit(struct database *database, struct error *error)
{
    return database_run(database, "COMMIT", error);
}

void database_undo(struct database *database)
{
    /* Should this fail, the journal stays, and the next reader undoes the transaction. */
    if (!sqlite3_get_autocommit(database->connection)) {
        sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    }
}

struct query query_start(struct database *database, const char *sql)
{
    struct query query = {.database = database, .status = SQLITE_OK};
    for (size_t i = 0; i < database->prepared_count; i++) {
        if (database->prepared[i].sql == sql) {
            query.statement = database->prepared[i].statement;
            return query;
        }
    }

    query.status = sqlite3_prepare_v3(database->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                      &query.statement, NULL);
    if (query.status == SQLITE_OK) {
        database->prepared = memory_grow(database->prepared, &database->prepared_capacity,
                                         database->prepared_count + 1, sizeof *database->prepared);
        database->prepared[database->prepared_count++] = (struct prepared){sql, query.statement};
    }
    return query;
}

void query_bind_number(struct query *query, uint64_t number)
{
    if (query->status == SQLITE_OK) {
        query->status = sqlite3_bind_int64(query->statement, ++query->bound, (int64_t)number);
    }
}

void query_bind_bytes(struct query *query, const void *bytes, size_t size)
{
    if (query->status == SQLITE_OK) {
        query->status =
            sqlite3_bind_blob64(query->statement, ++query->bound, bytes, size, SQLITE_STATIC);
    }
}

void query_bind_record(struct query *query, struct buffer *record, uint64_t seed)
{
    if (query->database->has_checksums) {
        checksum_append(record, 0, seed);
    }
    query_bind_bytes(query, buffer_string(record), record->size);
}

bool query_next(struct query *query)
{
    if (query->status == SQLITE_OK || query->status == SQLITE_ROW) {
        query->status = sqlite3_step(query->statement);
    }
    return query->status == SQLITE_ROW;
}

bool query_require(struct query *query)
{
    if (!query_next(query) && query->status == SQLITE_DONE) {
        query->status = SQLITE_CORRUPT;
    }
    return query->status == SQLITE_ROW;
}

bool query_expect(struct query *query, bool is_sound)
{
    if (!is_sound) {
        query->status = SQLITE_CORRUPT;
    }
    return is_sound;
}

uint64_t query_number(const struct query *query, int column)
{
    return (uint64_t)sqlite3_column_int64(query->statement, column);
}

void query_bytes(struct query *query, int column, void *out, size_t size)
{
    const void *bytes = sqlite3_column_blob(query->statement, column);
    if ((size_t)sqlite3_column_bytes(query->statement, column) != size) {
        query->status = SQLITE_CORRUPT;
    } else if (size > 0) {
        memcpy(out, bytes, size);
    }
}

ProtobufCBinaryData query_record(struct query *query, int column, uint64_t seed)
{
    ProtobufCBinaryData record = {.data = (uint8_t *)sqlite3_column_blob(query->statement, column)};
    record.len = (size_t)sqlite3_column_bytes(query->statement, column);
    if (!query->database->has_checksums) {
        return record;
    }

    bool is_intact = query_expect(query, checksum_holds(record.data, record.len, seed));
    record.len = is_intact ? record.len - CHECKSUM_BYTES : 0;
    return record;
}

void *query_message(struct query *query, int column, uint64_t seed,
                    const ProtobufCMessageDescriptor *type)
{
    ProtobufCBinaryData record = query_record(query, column, seed);
    if (query->status != SQLITE_ROW) {
        return NULL;
    }

    ProtobufCMessage *message = protobuf_c_message_unpack(type, NULL, record.len, record.data);
    if (message == NULL) {
        query->status = SQLITE_CORRUPT;
    }
    return message;
}

bool query_end(struct query *query, struct error *error)
{
    int status = query->status;
    bool ok = status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE ||
              fail(query->database, status, error);

    if (query->statement != NULL) {
        sqlite3_reset(query->statement);
        sqlite3_clear_bindings(query->statement);
    }
    return ok;
}

bool query_execute(struct query *query, struct error *error)
{
    query_next(query);
    return query_end(query, error);
}
