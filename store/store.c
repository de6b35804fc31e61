#include "store/store.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "proto/framing.h"
#include "proto/limits.h"
#include "store/header_copy.h"
#include "store/internal.h"
#include "store/results_writer.h"
#include "store/status.h"
#include "store/update/replacement.h"

/* The snapshot is a convenience, so failing to write it fails nothing else. */
static void write_snapshot(const struct store *store, bool is_held)
{
    Sheaf__JobHeader *header = framing_copy(&store->header->base);
    progress_stamp_header(&store->progress, header);

    struct error ignored;
    status_write(store->folder, header, is_held, &ignored);
    sheaf__job_header__free_unpacked(header, NULL);
}

static void forget_job(struct store *store)
{
    result_expander_free(store->expander);
    sheaf__job_header__free_unpacked(store->header, NULL);
    store->expander = NULL;
    store->header = NULL;

    progress_free(&store->progress);
    result_batch_free(&store->pending);
    range_set_free(&store->answered);
    range_set_free(&store->failed);
    item_cursor_clear(&store->cursor);
}

bool store_reload(struct store *store, struct error *error)
{
    forget_job(store);
    if (!database_begin(store->database, error)) {
        return false;
    }

    uint64_t numbering = 0;
    store->header = progress_load_header(store->database, error);
    if (store->header == NULL || !results_load_progress(store->database, &store->progress, error) ||
        !results_failed_items(store->database, &store->failed, error) ||
        !items_check_progress(store->database, &store->progress, &numbering, error)) {
        return false;
    }
    store->job_revision = hash_chain_number(progress_hash_header(store->header), numbering).low;
    range_set_assign(&store->answered, &store->progress.finished);

    store->expander = result_expander_create(store->header, error);
    if (store->expander == NULL) {
        return false;
    }

    /* Like the snapshot, it is written again when the store is next opened. */
    struct error ignored;
    header_copy_write(store->folder, store->header, &ignored);
    write_snapshot(store, true);
    return true;
}

static bool fail_name_taken(const struct store *store, const char *name, const char *whose,
                            struct error *error)
{
    return error_set(error, ERROR_BAD_INPUT,
                     "%s holds a %s %s; move that file or choose another folder", store->folder,
                     name, whose);
}

/* Without a sealed job, files of these names are someone else's. */
static bool check_names_are_free(const struct store *store, struct error *error)
{
    static const char *const names[] = {RESULTS_FILE, RESULTS_FILE_EARLIER, STATUS_FILE};

    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (file_exists_in(store->folder, names[i])) {
            return fail_name_taken(store, names[i], "but no job", error);
        }
    }

    Sheaf__JobHeader *copy = header_copy_read(store->folder);
    bool is_free = copy != NULL || !file_exists_in(store->folder, HEADER_COPY_FILE);
    sheaf__job_header__free_unpacked(copy, NULL);
    return is_free || fail_name_taken(store, HEADER_COPY_FILE, "but no job", error);
}

static struct results_file *open_results_file(const struct store *store)
{
    struct error ignored;
    char *path = memory_format("%s/" RESULTS_FILE, store->folder);
    struct results_file *file = results_file_open(path, &ignored);
    free(path);
    return file;
}

static bool check_results_file_is_own(const struct store *store, struct error *error)
{
    struct results_file *file = open_results_file(store);
    bool is_own = file == NULL ||
                  strcmp(results_file_header(file)->seal->job_id, store->header->seal->job_id) == 0;
    results_file_close(file);
    return is_own || fail_name_taken(store, RESULTS_FILE, "of another job", error);
}

bool store_open_database(struct store *store, struct error *error)
{
    store->database = database_open(store->folder, DATABASE_WRITE, error);
    if (store->database == NULL) {
        return false;
    }
    if (database_was_blank(store->database)) {
        return check_names_are_free(store, error);
    }
    return store_reload(store, error) && check_results_file_is_own(store, error);
}

void store_close_database(struct store *store)
{
    forget_job(store);
    database_close(store->database);
    store->database = NULL;
}

static bool take_folder(struct store *store, struct error *error)
{
    if (file_exists(store->folder) && !file_is_folder(store->folder)) {
        return error_set(error, ERROR_BAD_INPUT, "%s is a file, not a folder", store->folder);
    }
    if (!file_make_folders(store->folder, error)) {
        return false;
    }

    store->lock = folder_lock_take(store->folder, error);
    return store->lock != NULL && replacement_settle(store->folder, error) &&
           store_open_database(store, error);
}

struct store *store_open(const char *folder, struct error *error)
{
    if (folder[0] == '\0') {
        error_set(error, ERROR_BAD_INPUT, "the job folder's name is empty");
        return NULL;
    }

    struct store *store = memory_allocate(1, sizeof *store);
    store->folder = memory_copy_string(folder);

    if (!take_folder(store, error)) {
        store_close(store);
        return NULL;
    }
    return store;
}

/* An intake that was undone leaves an empty file. */
static void remove_empty_database(const struct store *store)
{
    char *path = memory_format("%s/" DATABASE_FILE, store->folder);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size == 0) {
        unlink(path);
    }
    free(path);
}

void store_close(struct store *store)
{
    if (store == NULL) {
        return;
    }
    database_close(store->database);

    struct error ignored;
    if (store->lock != NULL && folder_lock_check(store->lock, &ignored)) {
        if (store->expander != NULL) {
            write_snapshot(store, false);
        }
        remove_empty_database(store);
    }

    folder_lock_release(store->lock);
    forget_job(store);
    free(store->folder);
    free(store);
}

const Sheaf__JobHeader *store_header(const struct store *store)
{
    return store->header;
}

uint64_t store_job_revision(const struct store *store)
{
    return store->job_revision;
}

uint64_t store_item_count(const struct store *store)
{
    return store->progress.item_count;
}

const struct range_set *store_finished(const struct store *store)
{
    return &store->progress.finished;
}

struct totals store_totals(const struct store *store)
{
    return store->progress.totals;
}

bool store_is_complete(const struct store *store)
{
    return progress_is_complete(&store->progress);
}

size_t store_pending_bytes(const struct store *store)
{
    return result_batch_bytes(&store->pending);
}

/* Returns false. Unlike a full disk, damage does not pass, so there is no use in trying again. */
static bool note_failure(struct store *store, const struct error *error)
{
    store->is_damaged |= error->code == ERROR_DAMAGED;
    return false;
}

bool store_find_item(struct store *store, uint64_t number, struct stored_item *out,
                     struct error *error)
{
    if (!items_find(store->database, &store->cursor, number, out, error)) {
        return note_failure(store, error);
    }
    if (out->point_id >= store->header->n_points || out->sample_count == 0 ||
        out->sample_count > MAX_ITEM_SAMPLES) {
        database_fail_damaged(store->database, error);
        return note_failure(store, error);
    }
    return true;
}

bool store_retire_results_file(const struct store *store, struct error *error)
{
    char *path = memory_format("%s/" RESULTS_FILE, store->folder);
    char *earlier = memory_format("%s/" RESULTS_FILE_EARLIER, store->folder);
    bool ok = !file_exists(path) || rename(path, earlier) == 0 ||
              error_set_errno(error, "renaming %s", path);
    free(earlier);
    free(path);
    return ok;
}

/* Progress is read back from the file, so a commit that reported failure but did reach the disk is
 * not counted twice. */
static bool write_pending(struct store *store, struct progress *next, struct error *error)
{
    struct database *database = store->database;
    return folder_lock_check(store->lock, error) && store_retire_results_file(store, error) &&
           database_begin(database, error) && results_load_progress(database, next, error) &&
           results_store(database, &store->pending, next, error) &&
           (progress_is_sound(next) || database_fail_damaged(database, error)) &&
           progress_save(database, next, error) && database_commit(database, error);
}

bool store_commit(struct store *store, struct error *error)
{
    assert(store->header != NULL);
    if (store->pending.count == 0) {
        return true;
    }

    struct progress next = {0};
    bool ok = write_pending(store, &next, error);
    if (ok) {
        progress_free(&store->progress);
        store->progress = next;
        result_batch_free(&store->pending);
        write_snapshot(store, true);
    } else {
        note_failure(store, error);
        progress_free(&next);
    }

    /* Reads work without this too, only more slowly. */
    struct error ignored;
    database_begin(store->database, &ignored);
    return ok;
}

/* Whether results.pb begins as it would if it were written now. */
static bool has_results_file(const struct store *store)
{
    Sheaf__JobHeader *header = framing_copy(&store->header->base);
    progress_stamp_header(&store->progress, header);

    struct results_file *file = open_results_file(store);
    bool is_same = file != NULL && hash_equal(progress_hash_header(results_file_header(file)),
                                              progress_hash_header(header));
    results_file_close(file);
    sheaf__job_header__free_unpacked(header, NULL);
    return is_same;
}

static bool remove_earlier_results(const struct store *store, struct error *error)
{
    char *path = memory_format("%s/" RESULTS_FILE_EARLIER, store->folder);
    bool ok = file_remove_tree(path, error);
    free(path);
    return ok;
}

bool store_finish(struct store *store, struct error *error)
{
    return store_finish_unless(store, NULL, error);
}

bool store_finish_unless(struct store *store, const atomic_bool *stop, struct error *error)
{
    if (!store_commit(store, error)) {
        return false;
    }
    if (!store_is_complete(store) || has_results_file(store)) {
        return true;
    }
    if (!folder_lock_check(store->lock, error)) {
        return false;
    }
    if (!results_writer_replace(store->folder, stop, error)) {
        return note_failure(store, error);
    }
    return remove_earlier_results(store, error);
}

bool store_is_lost(const struct store *store)
{
    return store->is_damaged || folder_lock_is_lost(store->lock);
}
