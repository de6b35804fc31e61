#include "store/heal/salvage.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "proto/framing.h"
#include "proto/limits.h"
#include "store/digest.h"
#include "store/internal.h"

enum {
    COMMIT_BYTES = 16 << 20,

    /* Results are looked up by their number, since a scan would end at the first damaged page.
     * After so many numbers without one, the next is sought; after so many that cannot be read,
     * none is left. */
    GAP_BEFORE_SEEKING = 1000,
    MOST_UNREADABLE = 1000000,
};

static const char *const file_names[] = {RESULTS_FILE, RESULTS_FILE_EARLIER};

struct file_source {
    struct results_file *file; /* NULL if it is of no use */
    const Sheaf__Result *result;
};

struct salvage {
    struct database *database; /* NULL if it does not open */
    Sheaf__Row *row;
    struct file_source files[ARRAY_LENGTH(file_names)];
};

/* Without checksums, only its digest vouches for a file, and only for the whole. */
static bool is_trusted(const struct results_file *file, const char *path, const char *job_id)
{
    if (strcmp(results_file_header(file)->seal->job_id, job_id) != 0) {
        return false;
    }
    if (results_file_has_rows(file)) {
        return true;
    }

    struct error ignored;
    Sheaf__JobHeader *header = results_file_check(path, &ignored);
    bool is_whole = header != NULL;
    sheaf__job_header__free_unpacked(header, NULL);
    return is_whole;
}

struct salvage *salvage_open(const char *folder, const char *job_id)
{
    struct error ignored;
    struct salvage *salvage = memory_allocate(1, sizeof *salvage);
    salvage->database = database_open(folder, DATABASE_SALVAGE, &ignored);
    if (salvage->database) {
        database_begin(salvage->database, &ignored);
    }

    for (size_t i = 0; i < ARRAY_LENGTH(file_names); i++) {
        char *path = memory_format("%s/%s", folder, file_names[i]);
        struct results_file *file = results_file_open(path, &ignored);
        if (file && is_trusted(file, path, job_id)) {
            salvage->files[i] = (struct file_source){file, results_file_next_intact(file)};
        } else {
            results_file_close(file);
        }
        free(path);
    }
    return salvage;
}

void salvage_close(struct salvage *salvage)
{
    for (size_t i = 0; i < ARRAY_LENGTH(file_names); i++) {
        results_file_close(salvage->files[i].file);
    }
    sheaf__row__free_unpacked(salvage->row, NULL);
    database_close(salvage->database);
    free(salvage);
}

static const Sheaf__Row *row_in_file(struct file_source *source, uint64_t index, bool is_whole)
{
    if (!source->file || results_file_has_rows(source->file) != is_whole) {
        return NULL;
    }
    while (source->result && source->result->index < index) {
        source->result = results_file_next_intact(source->file);
    }
    return source->result && source->result->index == index ? results_file_row(source->file) : NULL;
}

const Sheaf__Row *salvage_row(struct salvage *salvage, uint64_t index)
{
    struct error ignored;
    sheaf__row__free_unpacked(salvage->row, NULL);
    salvage->row = salvage->database ? items_get_row(salvage->database, index, &ignored) : NULL;

    /* A row may have been mended since an earlier file was written. */
    return salvage->row ? salvage->row : row_in_file(&salvage->files[0], index, true);
}

const Sheaf__Row *salvage_partial_row(struct salvage *salvage, uint64_t index)
{
    const Sheaf__Row *row = row_in_file(&salvage->files[0], index, false);
    return row ? row : row_in_file(&salvage->files[1], index, true);
}

/* Gathers the results of one item after another, and gives them to the new store. */
struct gathering {
    struct store *store;
    Sheaf__Row *row;
    Sheaf__Result *results[MAX_ITEM_SAMPLES];
    size_t count;
    struct buffer scratch;
};

static void drop_gathered(struct gathering *gathering)
{
    while (gathering->count > 0) {
        sheaf__result__free_unpacked(gathering->results[--gathering->count], NULL);
    }
}

/* Whether, with its row and settings in the new store, the result has the hash that it had. */
static bool belongs(struct gathering *gathering, const Sheaf__Result *result, struct hash hash)
{
    struct store *store = gathering->store;
    if (!gathering->row || gathering->row->index != result->index) {
        struct error ignored;
        sheaf__row__free_unpacked(gathering->row, NULL);
        gathering->row = items_get_row(store->database, result->index, &ignored);
    }
    if (!gathering->row || gathering->row->error || result->point_id >= store->header->n_points) {
        return false;
    }

    Sheaf__Result whole = result_expander_expand(store->expander, gathering->row, result);
    return hash_equal(digest_result(&whole, &gathering->scratch), hash);
}

static bool follows_gathered(const struct gathering *gathering, const Sheaf__Result *result)
{
    const Sheaf__Result *last =
        gathering->count > 0 ? gathering->results[gathering->count - 1] : NULL;
    return last && last->index == result->index && last->point_id == result->point_id &&
           last->sample + 1 == result->sample;
}

/* An item of several results is kept only if all of them come, in order. */
static bool gather(struct gathering *gathering, const Sheaf__Result *result, struct hash hash,
                   struct error *error)
{
    if (!belongs(gathering, result, hash)) {
        return true;
    }

    struct store *store = gathering->store;
    struct job_work work =
        job_plan_work(result_expander_plan(store->expander), result->point_id, gathering->row);
    if (!follows_gathered(gathering, result)) {
        drop_gathered(gathering);
    }
    if (result->sample % work.samples_per_item != gathering->count) {
        return true;
    }

    gathering->results[gathering->count++] = framing_copy(&result->base);
    if (gathering->count < work.samples_per_item) {
        return true;
    }
    enum store_verdict verdict = store_add_copy(store, gathering->results, gathering->count, error);
    drop_gathered(gathering);
    return verdict != STORE_FAILED &&
           (store_pending_bytes(store) < COMMIT_BYTES || store_commit(store, error));
}

static bool gather_file(struct gathering *gathering, struct results_file *file, struct error *error)
{
    results_file_rewind(file);
    for (const Sheaf__Result *result; (result = results_file_next_intact(file));) {
        if (!gather(gathering, result, digest_result(result, &gathering->scratch), error)) {
            return false;
        }
    }
    return true;
}

/* The next arrival number in use, 0 after the last, or `arrival` if the table cannot be read. */
static uint64_t seek_arrival(struct database *database, uint64_t arrival)
{
    struct error ignored;
    struct query query =
        query_start(database, "SELECT min(arrival) FROM results WHERE arrival >= ?");
    query_bind_number(&query, arrival);
    uint64_t next = query_next(&query) ? query_number(&query, 0) : arrival;
    query_end(&query, &ignored);
    return next == 0 || (next > arrival && next < INT64_MAX) ? next : arrival;
}

static bool gather_database(struct gathering *gathering, struct database *database,
                            struct error *error)
{
    bool ok = true;
    uint64_t misses = 0;
    for (uint64_t arrival = 1; ok && arrival != 0 && misses < MOST_UNREADABLE;) {
        struct query query =
            query_start(database, "SELECT " RESULTS_COLUMNS " FROM results WHERE arrival = ?");
        query_bind_number(&query, arrival++);
        if (query.statement == NULL) {
            break;
        }

        struct error ignored;
        struct result_columns columns;
        Sheaf__Result *result = query_next(&query) ? results_read(&query, &columns) : NULL;
        query_end(&query, &ignored);

        misses = result ? 0 : misses + 1;
        ok = !result || gather(gathering, result, columns.hash, error);
        sheaf__result__free_unpacked(result, NULL);
        if (misses > 0 && misses % GAP_BEFORE_SEEKING == 0) {
            arrival = seek_arrival(database, arrival);
        }
    }
    return ok;
}

bool salvage_results(struct salvage *salvage, struct store *store, struct error *error)
{
    struct gathering gathering = {.store = store};
    bool ok = true;
    for (size_t i = 0; ok && i < ARRAY_LENGTH(file_names); i++) {
        struct results_file *file = salvage->files[i].file;
        ok = !file || (gather_file(&gathering, file, error) && store_commit(store, error));
    }

    /* A failure in an earlier file may since have been mended. */
    bool lacks_nothing = store_is_complete(store) && !salvage->files[1].file;
    if (ok && salvage->database && !lacks_nothing) {
        ok = gather_database(&gathering, salvage->database, error) && store_commit(store, error);
    }

    drop_gathered(&gathering);
    sheaf__row__free_unpacked(gathering.row, NULL);
    buffer_free(&gathering.scratch);
    return ok;
}
