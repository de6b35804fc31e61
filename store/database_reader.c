#include "store/database_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "store/digest.h"
#include "store/items.h"
#include "store/progress.h"
#include "store/result_expander.h"
#include "store/results.h"

enum {
    BATCH_RESULTS = 1024,
    BATCH_BYTES = 1 << 20,
};

struct entry {
    Sheaf__Result *result;
    struct hash hash;
    Sheaf__Row *row; /* NULL when it is that of the entry before */
};

struct database_reader {
    struct database *database;
    Sheaf__JobHeader *header;
    struct result_expander *expander;
    uint64_t last_arrival;
    uint64_t given_count;
    struct hash given_digest;

    /* The least key that the next batch may hold. */
    uint64_t index;
    uint64_t point_id;
    uint64_t sample;

    struct entry batch[BATCH_RESULTS];
    size_t batch_count;
    size_t position;
    const Sheaf__Row *row;
    Sheaf__Result whole;
    struct buffer scratch;
};

static bool read_summary(struct database_reader *reader, struct error *error)
{
    struct database *database = reader->database;
    if (!database_begin(database, error)) {
        return false;
    }

    struct progress progress = {0};
    bool has_cut = false;
    reader->header = progress_load_header(database, error);
    bool ok = reader->header != NULL && progress_load(database, &progress, &has_cut, error);
    if (ok) {
        progress_stamp_header(&progress, reader->header);
        reader->header->totals->has_cut = has_cut;
        struct query query = query_start(database, "SELECT max(arrival) FROM results");
        reader->last_arrival = query_require(&query) ? query_number(&query, 0) : 0;
        ok = query_end(&query, error);
    }

    database_undo(database);
    progress_free(&progress);
    return ok;
}

struct database_reader *database_reader_open(const char *folder, struct error *error)
{
    struct database_reader *reader = memory_allocate(1, sizeof *reader);
    reader->database = database_open_to_read(folder, error);
    if (reader->database != NULL && read_summary(reader, error)) {
        reader->expander = result_expander_create(reader->header, error);
    }

    if (reader->expander == NULL) {
        database_reader_close(reader);
        return NULL;
    }
    return reader;
}

static void clear_batch(struct database_reader *reader)
{
    for (size_t i = 0; i < reader->batch_count; i++) {
        sheaf__result__free_unpacked(reader->batch[i].result, NULL);
        sheaf__row__free_unpacked(reader->batch[i].row, NULL);
    }
    reader->batch_count = 0;
    reader->position = 0;
}

void database_reader_close(struct database_reader *reader)
{
    if (reader == NULL) {
        return;
    }

    clear_batch(reader);
    buffer_free(&reader->scratch);
    result_expander_free(reader->expander);
    sheaf__job_header__free_unpacked(reader->header, NULL);
    database_close(reader->database);
    free(reader);
}

const Sheaf__JobHeader *database_reader_header(const struct database_reader *reader)
{
    return reader->header;
}

static bool is_in_order(const struct database_reader *reader, const Sheaf__Result *result)
{
    if (result->point_id >= reader->header->n_points) {
        return false;
    }
    if (result->index != reader->index) {
        return result->index > reader->index;
    }
    return result->point_id != reader->point_id ? result->point_id > reader->point_id
                                                : result->sample >= reader->sample;
}

static bool read_batch(struct database_reader *reader, struct error *error)
{
    struct query query = query_start(
        reader->database, "SELECT " RESULTS_COLUMNS " FROM results INDEXED BY results_in_order"
                          " WHERE (row, point, sample) >= (?, ?, ?) AND arrival <= ? AND point < ?"
                          " ORDER BY row, point, sample");
    query_bind_number(&query, reader->index);
    query_bind_number(&query, reader->point_id);
    query_bind_number(&query, reader->sample);
    query_bind_number(&query, reader->last_arrival);
    query_bind_number(&query, reader->header->n_points);

    bool ok = true;
    size_t bytes = 0;
    while (ok && reader->batch_count < BATCH_RESULTS && bytes < BATCH_BYTES && query_next(&query)) {
        struct result_columns columns;
        Sheaf__Result *result = results_read(&query, &columns);
        if (result == NULL || !query_expect(&query, is_in_order(reader, result))) {
            sheaf__result__free_unpacked(result, NULL);
            break;
        }
        bytes += (size_t)sqlite3_column_bytes(query.statement, 0);

        Sheaf__Row *row = NULL;
        if (reader->batch_count == 0 || result->index != reader->index) {
            row = items_get_row(reader->database, result->index, error);
            ok = row != NULL;
            bytes += ok ? sheaf__row__get_packed_size(row) : 0;
        }

        reader->batch[reader->batch_count++] = (struct entry){result, columns.hash, row};
        reader->index = result->index;
        reader->point_id = result->point_id;
        reader->sample = (uint64_t)result->sample + 1;
    }
    return query_end(&query, error) && ok;
}

/* A result that was replaced since the reader was opened is gone, and its successor is too new. */
static bool check_all_given(const struct database_reader *reader, struct error *error)
{
    const Sheaf__Totals *totals = reader->header->totals;
    if (reader->given_count != totals->done) {
        return error_set(error, ERROR_DAMAGED,
                         "%s gave %" PRIu64 " of its %" PRIu64 " results: it is damaged, unless "
                         "failed ones were run again meanwhile; running the job again heals it",
                         database_path(reader->database), reader->given_count, totals->done);
    }
    return strcmp(hash_format(reader->given_digest).digits, totals->digest) == 0 ||
           database_fail_damaged(reader->database, error);
}

bool database_reader_next(struct database_reader *reader, const Sheaf__Result **result,
                          struct error *error)
{
    *result = NULL;
    if (reader->position == reader->batch_count) {
        clear_batch(reader);
        if (!read_batch(reader, error)) {
            return false;
        }
    }

    if (reader->batch_count == 0) {
        return check_all_given(reader, error);
    }

    const struct entry *entry = &reader->batch[reader->position++];
    reader->row = entry->row == NULL ? reader->row : entry->row;
    reader->whole = result_expander_expand(reader->expander, reader->row, entry->result);
    if (!database_has_checksums(reader->database) &&
        !hash_equal(digest_result(&reader->whole, &reader->scratch), entry->hash)) {
        return database_fail_damaged(reader->database, error);
    }

    reader->given_count++;
    reader->given_digest = hash_add(reader->given_digest, entry->hash);
    *result = &reader->whole;
    return true;
}

const Sheaf__Row *database_reader_row(const struct database_reader *reader)
{
    return reader->row;
}

void database_reader_rewind(struct database_reader *reader)
{
    clear_batch(reader);
    reader->given_count = 0;
    reader->given_digest = (struct hash){0};
    reader->index = 0;
    reader->point_id = 0;
    reader->sample = 0;
}
