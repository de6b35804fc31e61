#include "store/heal/diagnosis.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "job/row.h"
#include "proto/framing.h"
#include "store/database_reader.h"
#include "store/file_names.h"
#include "store/folder_lock.h"
#include "store/header_copy.h"
#include "store/items.h"
#include "store/results.h"
#include "store/results_file.h"

static bool check_rows(struct database *database, const Sheaf__Seal *seal, struct error *error)
{
    struct hash rows_hash = {0};
    for (uint64_t index = 0; index < seal->row_count; index++) {
        Sheaf__Row *row = items_get_row(database, index, error);
        if (!row) {
            return false;
        }
        struct hash hash = row_hash(row);
        rows_hash = hash_chain(rows_hash, &hash, sizeof hash);
        sheaf__row__free_unpacked(row, NULL);
    }
    return (seal->rows_hash && strcmp(hash_format(rows_hash).digits, seal->rows_hash) == 0) ||
           database_fail_damaged(database, error);
}

static bool check_tables(struct database *database, const Sheaf__Seal *seal, struct error *error)
{
    struct progress progress = {0};
    uint64_t numbering = 0;
    bool ok = database_check_structure(database, error) && database_begin(database, error) &&
              results_load_progress(database, &progress, error) &&
              items_check_progress(database, &progress, &numbering, error) &&
              check_rows(database, seal, error);
    progress_free(&progress);
    return ok;
}

/* A store without checksums has nothing else to vouch for these totals. */
static bool check_results(struct database_reader *reader, struct database *database,
                          struct error *error)
{
    Sheaf__Totals rest = *database_reader_header(reader)->totals;
    for (const Sheaf__Result *result; database_reader_next(reader, &result, error);) {
        if (!result) {
            return (rest.failed == 0 && rest.prompt_tokens == 0 && rest.completion_tokens == 0) ||
                   database_fail_damaged(database, error);
        }
        rest.failed -= result->error != NULL;
        rest.prompt_tokens -= result->prompt_tokens;
        rest.completion_tokens -= result->completion_tokens;
    }
    return false;
}

/* The header with its totals, if all of job.db is intact. */
static Sheaf__JobHeader *check_store(const char *folder, struct error *error)
{
    struct database_reader *reader = database_reader_open(folder, error);
    struct database *database = reader ? database_open_to_read(folder, error) : NULL;
    const Sheaf__JobHeader *header = database ? database_reader_header(reader) : NULL;
    bool ok = header && check_tables(database, header->seal, error) &&
              check_results(reader, database, error);

    Sheaf__JobHeader *copy = ok ? framing_copy(&header->base) : NULL;
    database_close(database);
    database_reader_close(reader);
    return copy;
}

static Sheaf__JobHeader *read_damaged_header(const char *folder, bool with_checksum)
{
    struct error ignored;
    struct database *database = database_open(folder, DATABASE_SALVAGE, &ignored);
    Sheaf__JobHeader *header = database && database_has_checksums(database) == with_checksum
                                   ? progress_load_header(database, &ignored)
                                   : NULL;
    database_close(database);
    return header;
}

static bool is_same_job(const Sheaf__JobHeader *one, const Sheaf__JobHeader *other)
{
    return strcmp(one->seal->job_id, other->seal->job_id) == 0;
}

/* It rises whenever a job grows, by rows, points or samples. */
static uint64_t job_size(const Sheaf__JobHeader *header)
{
    uint64_t size = header->seal->row_count;
    for (size_t i = 0; i < header->n_points; i++) {
        json_t *settings = json_loads(header->points[i]->resolved_settings_json, 0, NULL);
        size += (uint64_t)json_integer_value(json_object_get(settings, "n"));
        json_decref(settings);
    }
    return size;
}

/* The header of a results.pb that has a checksum for it, whatever the rest is like. */
static Sheaf__JobHeader *read_results_header(const char *path)
{
    struct error ignored;
    struct results_file *file = results_file_open(path, &ignored);
    Sheaf__JobHeader *header =
        file && results_file_has_rows(file) ? framing_copy(&results_file_header(file)->base) : NULL;
    results_file_close(file);
    return header;
}

/* Finds the best surviving header: one with a checksum if there is any, and of those the latest.
 * `of_results` is that of results.pb, or NULL. `cause` is why job.db did not pass. */
static Sheaf__JobHeader *find_header(const char *folder, const Sheaf__JobHeader *of_results,
                                     const struct error *cause)
{
    /* An intact copy is of this release, so a job.db that claims otherwise is damaged. */
    Sheaf__JobHeader *header = header_copy_read(folder);
    bool was_store = cause->code == ERROR_DAMAGED ||
                     (header && file_exists_in(folder, STATUS_FILE)) ||
                     (of_results && !database_is_foreign(folder));
    Sheaf__JobHeader *own = was_store ? read_damaged_header(folder, true) : NULL;
    if (!was_store || own) {
        sheaf__job_header__free_unpacked(header, NULL);
        header = own;
    }
    if (!was_store) {
        return NULL;
    }
    if (!of_results) {
        return header ? header : read_damaged_header(folder, false);
    }

    if (header && (!is_same_job(header, of_results) || job_size(header) > job_size(of_results))) {
        return header;
    }
    sheaf__job_header__free_unpacked(header, NULL);
    return framing_copy(&of_results->base);
}

/* For two intact files of one job. An older job.db may have been put back. */
static void compare(const Sheaf__JobHeader *of_store, const Sheaf__JobHeader *of_results,
                    struct diagnosis *out)
{
    const Sheaf__Totals *stored = of_store->totals;
    const Sheaf__Totals *written = of_results->totals;
    if (strcmp(stored->digest, written->digest) == 0) {
        return;
    }
    if (written->done > stored->done ||
        (written->done == stored->done && written->failed < stored->failed)) {
        out->header = framing_copy(&of_results->base);
    } else {
        out->rejects_results_file = true;
    }
}

struct diagnosis diagnosis_make(const char *folder)
{
    struct diagnosis found = {0};
    if (!file_is_folder(folder) || folder_lock_is_present(folder)) {
        return found;
    }

    struct error results_fault = {0};
    char *path = memory_format("%s/" RESULTS_FILE, folder);
    Sheaf__JobHeader *of_results =
        file_exists(path) ? results_file_check(path, &results_fault) : NULL;
    bool is_whole = of_results != NULL;
    of_results = is_whole ? of_results : read_results_header(path);
    free(path);

    struct error store_fault = {0};
    Sheaf__JobHeader *of_store = check_store(folder, &store_fault);
    if (of_store && is_whole && is_same_job(of_store, of_results)) {
        compare(of_store, of_results, &found);
    } else if (!of_store && store_fault.code != ERROR_SYSTEM) {
        found.header = find_header(folder, of_results, &store_fault);
    }

    if (found.header) {
        found.rebuilds_store = true;
        sheaf__totals__free_unpacked(found.header->totals, NULL);
        found.header->totals = NULL;
    }
    bool is_unreadable = results_fault.code != ERROR_NONE && results_fault.code != ERROR_SYSTEM;
    found.rejects_results_file |= is_unreadable && (of_store || found.header);

    sheaf__job_header__free_unpacked(of_store, NULL);
    sheaf__job_header__free_unpacked(of_results, NULL);
    return found;
}

bool diagnosis_is_healthy(const struct diagnosis *diagnosis)
{
    return !diagnosis->rebuilds_store && !diagnosis->rejects_results_file;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    sheaf__job_header__free_unpacked(diagnosis->header, NULL);
}
