#include "daemon/http/batches/catalog.h"

#include <dirent.h>
#include <inttypes.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/entropy.h"
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/version.h"
#include "daemon/http/batches/record.h"
#include "daemon/service/state.h"

enum {
    FORMAT_VERSION = 1,
    BUSY_MS = 10 * 1000,
};

/* All columns but the last repeat parts of it. `due` is when a record next needs work, if ever. */
static const char schema[] =
    "BEGIN;"
    "CREATE TABLE records (id TEXT PRIMARY KEY, kind TEXT NOT NULL, owner TEXT NOT NULL,"
    "                      label TEXT, bytes INTEGER NOT NULL, due INTEGER, json TEXT NOT NULL);"
    "CREATE INDEX by_owner ON records (owner, kind, id, label, bytes, due);"
    "CREATE INDEX by_due ON records (due) WHERE due IS NOT NULL;"
    "PRAGMA user_version = 1;"
    "COMMIT;";

struct catalog {
    char *path;
    char *contents;

    pthread_mutex_t lock; /* recursive, over the rest */
    sqlite3 *database;
    uint64_t last_id_us;
};

static bool fail(const struct catalog *catalog, struct error *error)
{
    return error_set(error, ERROR_SYSTEM, "%s: %s", catalog->path,
                     sqlite3_errmsg(catalog->database));
}

static json_t *column_json(sqlite3_stmt *statement, struct error *error)
{
    const char *text = (const char *)sqlite3_column_text(statement, 0);
    return json_parse(text, (size_t)sqlite3_column_bytes(statement, 0), JSON_DECODE_ANY, error);
}

static void bind_values(sqlite3_stmt *statement, const json_t *values)
{
    for (size_t i = 0; i < json_array_size(values); i++) {
        const json_t *value = json_array_get(values, i);
        if (json_is_string(value)) {
            sqlite3_bind_text(statement, (int)i + 1, json_string_value(value), -1, SQLITE_STATIC);
        } else if (json_is_integer(value)) {
            sqlite3_bind_int64(statement, (int)i + 1, json_integer_value(value));
        }
    }
}

/* Runs one statement, and takes over the array of its parameters. Each row that it selects is one
 * column of JSON, and it returns a new array of them. */
static json_t *select_rows(struct catalog *catalog, const char *sql, json_t *values,
                           struct error *error)
{
    pthread_mutex_lock(&catalog->lock);
    sqlite3_stmt *statement = NULL;
    bool ok = sqlite3_prepare_v2(catalog->database, sql, -1, &statement, NULL) == SQLITE_OK ||
              fail(catalog, error);
    if (ok) {
        bind_values(statement, values);
    }

    json_t *rows = json_array();
    for (int step = 0; ok && (step = sqlite3_step(statement)) != SQLITE_DONE;) {
        if (step != SQLITE_ROW) {
            ok = fail(catalog, error);
        } else if (json_array_append_new(rows, column_json(statement, error)) != 0) {
            ok = error_set(error, ERROR_DAMAGED, "%s holds a damaged record", catalog->path);
        }
    }
    sqlite3_finalize(statement);
    pthread_mutex_unlock(&catalog->lock);

    json_decref(values);
    if (!ok) {
        json_decref(rows);
        return NULL;
    }
    return rows;
}

static bool execute(struct catalog *catalog, const char *sql, json_t *values, struct error *error)
{
    json_t *rows = select_rows(catalog, sql, values, error);
    bool ok = rows != NULL;
    json_decref(rows);
    return ok;
}

/* Text from a URL may not be UTF-8. It then matches nothing. */
static json_t *text_value(const char *text)
{
    return text ? json_string_nocheck(text) : json_null();
}

static bool open_database(struct catalog *catalog, struct error *error)
{
    if (sqlite3_open(catalog->path, &catalog->database) != SQLITE_OK) {
        return fail(catalog, error);
    }
    sqlite3_busy_timeout(catalog->database, BUSY_MS);

    /* EXTRA also flushes the removal of the journal, which is what commits. */
    json_t *rows = execute(catalog, "PRAGMA synchronous = EXTRA", NULL, error)
                       ? select_rows(catalog, "PRAGMA user_version", NULL, error)
                       : NULL;
    if (!rows) {
        return false;
    }

    uint64_t version = (uint64_t)json_integer_value(json_array_get(rows, 0));
    json_decref(rows);
    if (version > 0) {
        return version_check(catalog->path, version, FORMAT_VERSION, error);
    }

    /* Without this, the contents of a lost catalog would all be removed as strays. */
    if (rmdir(catalog->contents) != 0 && file_exists(catalog->contents)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s is missing or empty, but %s holds files; restore the one, or move the "
                         "other away",
                         catalog->path, catalog->contents);
    }
    return sqlite3_exec(catalog->database, schema, NULL, NULL, NULL) == SQLITE_OK ||
           fail(catalog, error);
}

static bool remove_stray_contents(struct catalog *catalog, struct error *error)
{
    DIR *folder = opendir(catalog->contents);
    if (!folder) {
        return error_set_errno(error, "reading %s", catalog->contents);
    }

    bool ok = true;
    for (const struct dirent *file; ok && (file = readdir(folder));) {
        json_t *record = NULL;
        ok = catalog_get(catalog, file->d_name, &record, error);
        bool awaits_job =
            record_is_open_batch(record) && !record_text(record_extras(record), "job");
        if (ok && file->d_name[0] != '.' && !record_says(record, "object", RECORD_FILE) &&
            !awaits_job) {
            catalog_remove_content(catalog, file->d_name);
        }
        json_decref(record);
    }
    closedir(folder);
    return ok;
}

struct catalog *catalog_open(const char *state_folder, struct error *error)
{
    char *folder = memory_format("%s/http", state_folder);
    struct catalog *catalog = memory_allocate(1, sizeof *catalog);
    catalog->path = memory_format("%s/catalog.db", folder);
    catalog->contents = memory_format("%s/files", folder);

    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&catalog->lock, &recursive);
    pthread_mutexattr_destroy(&recursive);

    bool ok = state_make_part(state_folder, folder, error) && open_database(catalog, error) &&
              state_make_part(folder, catalog->contents, error) &&
              remove_stray_contents(catalog, error);
    free(folder);
    if (!ok) {
        catalog_close(catalog);
        return NULL;
    }
    return catalog;
}

void catalog_close(struct catalog *catalog)
{
    if (catalog) {
        sqlite3_close(catalog->database);
        pthread_mutex_destroy(&catalog->lock);
        free(catalog->contents);
        free(catalog->path);
        free(catalog);
    }
}

char *catalog_new_id(struct catalog *catalog, const char *prefix)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t now_us = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;

    pthread_mutex_lock(&catalog->lock);
    uint64_t id_us = catalog->last_id_us = size_max(now_us, catalog->last_id_us + 1);
    pthread_mutex_unlock(&catalog->lock);

    return memory_format("%s%016" PRIx64 "%08x%08x", prefix, id_us, entropy_word(), entropy_word());
}

char *catalog_content_path(const struct catalog *catalog, const char *id)
{
    return memory_format("%s/%s", catalog->contents, id);
}

void catalog_remove_content(const struct catalog *catalog, const char *id)
{
    char *path = catalog_content_path(catalog, id);
    unlink(path);
    free(path);
}

bool catalog_flush_contents(const struct catalog *catalog, struct error *error)
{
    return file_flush(catalog->contents, error);
}

bool catalog_begin(struct catalog *catalog, struct error *error)
{
    pthread_mutex_lock(&catalog->lock);
    return execute(catalog, "BEGIN IMMEDIATE", NULL, error);
}

bool catalog_end(struct catalog *catalog, bool ok, struct error *error)
{
    bool is_committed = ok && execute(catalog, "COMMIT", NULL, error);
    if (!is_committed) {
        struct error ignored;
        execute(catalog, "ROLLBACK", NULL, &ignored);
    }
    pthread_mutex_unlock(&catalog->lock);
    return is_committed;
}

static json_t *due_value(const json_t *record)
{
    if (record_says(record, "object", RECORD_FILE)) {
        int64_t expiry = record_number(record, "expires_at");
        return expiry > 0 ? json_integer(expiry) : json_null();
    }
    return record_is_open_batch(record) ? json_integer(0) : json_null();
}

bool catalog_put(struct catalog *catalog, const json_t *record, struct error *error)
{
    bool is_file = record_says(record, "object", RECORD_FILE);
    json_int_t bytes =
        record_number(record, "bytes") + record_number(record_extras(record), "job_bytes");
    char *text = json_to_text(record);
    json_t *values = json_pack("[ssss I o s]", record_text(record, "id"),
                               record_text(record, "object"), record_text(record, "owner"),
                               record_text(record, is_file ? "purpose" : "input_file_id"), bytes,
                               due_value(record), text);
    free(text);
    return execute(catalog, "REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", values, error);
}

bool catalog_remove(struct catalog *catalog, const char *id, struct error *error)
{
    return execute(catalog, "DELETE FROM records WHERE id = ?", json_pack("[s]", id), error);
}

bool catalog_trim_batches(struct catalog *catalog, const char *owner, size_t count,
                          struct error *error)
{
    return execute(catalog,
                   "DELETE FROM records WHERE id IN (SELECT id FROM records"
                   " WHERE owner = ? AND kind = 'batch' AND due IS NULL"
                   " ORDER BY id DESC LIMIT -1 OFFSET ?)",
                   json_pack("[sI]", owner, (json_int_t)count), error);
}

bool catalog_get(struct catalog *catalog, const char *id, json_t **out, struct error *error)
{
    json_t *rows = select_rows(catalog, "SELECT json FROM records WHERE id = ?",
                               json_pack("[o]", text_value(id)), error);
    bool ok = rows != NULL;
    *out = json_incref(json_array_get(rows, 0));
    json_decref(rows);
    return ok;
}

json_t *catalog_list(struct catalog *catalog, const struct catalog_query *query,
                     struct error *error)
{
    char *sql = memory_format("SELECT json FROM records WHERE kind = ?1 %s"
                              " AND (?3 IS NULL OR label = ?3) AND (?4 IS NULL OR id %s ?4)"
                              " ORDER BY id %s LIMIT ?5",
                              query->owner ? "AND owner = ?2" : "", query->is_ascending ? ">" : "<",
                              query->is_ascending ? "ASC" : "DESC");
    json_t *values =
        json_pack("[s ooo I]", query->kind, text_value(query->owner), text_value(query->label),
                  text_value(query->after), (json_int_t)query->limit);

    json_t *rows = select_rows(catalog, sql, values, error);
    free(sql);
    return rows;
}

json_t *catalog_list_due(struct catalog *catalog, struct error *error)
{
    return select_rows(catalog,
                       "SELECT json FROM records INDEXED BY by_due WHERE due <= ? ORDER BY id",
                       json_pack("[I]", (json_int_t)time(NULL)), error);
}

bool catalog_usage(struct catalog *catalog, const char *owner, struct catalog_usage *out,
                   struct error *error)
{
    json_t *rows = select_rows(catalog,
                               "SELECT printf('[%d,%d,%d]', sum(kind = 'file'),"
                               " sum(kind = 'batch' AND due IS NOT NULL), sum(bytes))"
                               " FROM records WHERE owner = ?",
                               json_pack("[s]", owner), error);
    const json_t *sums = json_array_get(rows, 0);
    *out = (struct catalog_usage){
        .files = (uint64_t)json_integer_value(json_array_get(sums, 0)),
        .open_batches = (uint64_t)json_integer_value(json_array_get(sums, 1)),
        .bytes = (uint64_t)json_integer_value(json_array_get(sums, 2)),
    };

    bool ok = rows != NULL;
    json_decref(rows);
    return ok;
}
