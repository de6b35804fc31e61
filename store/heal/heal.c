#include "store/heal/heal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "job/numerics.h"
#include "store/file_names.h"
#include "store/folder_lock.h"
#include "store/heal/salvage.h"

#define WORK_FOLDER "sheaf.healing"

struct healing {
    const char *folder;
    const Sheaf__JobHeader *header;
    struct salvage *salvage;
    struct row_source source;
    const Sheaf__Row *source_row; /* the last that it gave */
    bool source_has_ended;
    struct error source_fault;
};

static const Sheaf__Row *read_again(struct healing *healing, uint64_t index)
{
    while (!healing->source_has_ended &&
           (!healing->source_row || healing->source_row->index < index)) {
        bool ok = healing->source.next &&
                  healing->source.next(healing->source.context, &healing->source_row,
                                       &healing->source_fault);
        healing->source_has_ended = !ok || !healing->source_row;
    }
    return healing->source_has_ended ? NULL : healing->source_row;
}

static bool fail_rows(const struct healing *healing, struct error *error)
{
    const char *cause = healing->source_fault.code != ERROR_NONE ? healing->source_fault.message
                        : healing->source.next ? "the prompts differ from those that it began with"
                                               : "submit the job again, or run it with its prompts";
    return error_set(error, ERROR_DAMAGED,
                     "%s/" DATABASE_FILE " is damaged, and some of its rows must be read again: %s",
                     healing->folder, cause);
}

static bool add_rows(struct healing *healing, struct intake *intake, struct error *error)
{
    for (uint64_t index = 0; index < healing->header->seal->row_count; index++) {
        const Sheaf__Row *row = salvage_row(healing->salvage, index);
        row = row ? row : read_again(healing, index);
        row = row ? row : salvage_partial_row(healing->salvage, index);
        if (!row) {
            return fail_rows(healing, error);
        }
        if (!intake_add(intake, row, error)) {
            return false;
        }
    }
    return true;
}

static bool fill_store(struct healing *healing, struct store *store,
                       const struct intake_options *options, struct error *error)
{
    struct intake *intake = intake_begin(store, healing->header, options, error);
    bool ok = intake && add_rows(healing, intake, error) && intake_seal(intake, error);
    intake_free(intake);
    if (!ok) {
        return false;
    }

    const char *rows_hash = healing->header->seal->rows_hash;
    if (!rows_hash || strcmp(store_header(store)->seal->rows_hash, rows_hash) != 0) {
        return fail_rows(healing, error);
    }
    return salvage_results(healing->salvage, store, error);
}

/* A path that no file has yet, to free(). */
static char *name_aside(const char *path)
{
    char *aside = memory_format("%s.damaged", path);
    for (unsigned number = 2; file_exists(aside); number++) {
        free(aside);
        aside = memory_format("%s.%u.damaged", path, number);
    }
    return aside;
}

/* With `stays`, the file keeps its own name too, if the file system has links. */
static bool set_aside(const char *folder, const char *name, bool stays, struct buffer *summary,
                      struct error *error)
{
    char *path = memory_format("%s/%s", folder, name);
    char *aside = name_aside(path);
    bool is_there = file_exists(path);
    bool ok = !is_there || (stays && link(path, aside) == 0) || rename(path, aside) == 0 ||
              error_set_errno(error, "renaming %s", path);
    if (ok && is_there) {
        buffer_append_format(summary, "%s%s was damaged, and is kept as %s",
                             summary->size > 0 ? "; " : "", path, strrchr(aside, '/') + 1);
    }
    free(aside);
    free(path);
    return ok;
}

/* A journal that is left would be applied to the new file. */
static bool replace_database(const char *folder, const char *work_folder, struct buffer *summary,
                             struct error *error)
{
    char *fresh = memory_format("%s/" DATABASE_FILE, work_folder);
    char *path = memory_format("%s/" DATABASE_FILE, folder);
    struct stat former;
    if (stat(path, &former) == 0) {
        chmod(fresh, former.st_mode);
    }

    bool ok = set_aside(folder, DATABASE_FILE "-journal", false, summary, error) &&
              set_aside(folder, DATABASE_FILE, true, summary, error) &&
              (rename(fresh, path) == 0 || error_set_errno(error, "replacing %s", path));
    free(path);
    free(fresh);
    return ok;
}

/* A new store that failed the same check would be healed over and over. */
static bool check_rebuilt(const char *work_folder, struct error *error)
{
    struct diagnosis diagnosis = diagnosis_make(work_folder);
    bool is_healthy = diagnosis_is_healthy(&diagnosis);
    diagnosis_free(&diagnosis);
    return is_healthy || error_set(error, ERROR_SYSTEM,
                                   "the store that was rebuilt in %s is damaged too", work_folder);
}

static bool rebuild(struct healing *healing, const struct folder_lock *lock,
                    const struct intake_options *options, struct buffer *summary,
                    struct error *error)
{
    char *work_folder = memory_format("%s/" WORK_FOLDER, healing->folder);
    struct store *store =
        file_remove_tree(work_folder, error) ? store_open(work_folder, error) : NULL;
    healing->salvage = salvage_open(healing->folder, healing->header->seal->job_id);
    bool ok = store && fill_store(healing, store, options, error);
    struct totals totals = ok ? store_totals(store) : (struct totals){0};
    salvage_close(healing->salvage);
    store_close(store);

    ok = ok && check_rebuilt(work_folder, error) && folder_lock_check(lock, error) &&
         replace_database(healing->folder, work_folder, summary, error);
    if (ok) {
        buffer_append_format(summary,
                             "%sthe job was rebuilt with %" PRIu64 " of its %" PRIu64 " results",
                             summary->size > 0 ? "; " : "", totals.done, totals.total);
    }
    if (ok && totals.done < totals.total && !numerics_is_current(healing->header->seal->numerics)) {
        buffer_append_string(summary, "; this Sheaf cannot compute the others, since the job is of "
                                      "another numerics version");
    }

    struct error ignored;
    file_remove_tree(work_folder, &ignored);
    free(work_folder);
    return ok;
}

bool heal_folder(const char *folder, const struct diagnosis *diagnosis, struct row_source rows,
                 const struct intake_options *options, struct buffer *summary, struct error *error)
{
    if (diagnosis_is_healthy(diagnosis)) {
        return true;
    }

    struct folder_lock *lock = folder_lock_take(folder, error);
    struct healing healing = {.folder = folder, .header = diagnosis->header, .source = rows};
    bool ok = lock &&
              (!diagnosis->rebuilds_store || rebuild(&healing, lock, options, summary, error)) &&
              (!diagnosis->rejects_results_file ||
               set_aside(folder, RESULTS_FILE, false, summary, error));
    folder_lock_release(lock);
    return ok;
}

bool heal_if_damaged(const char *folder, struct row_source rows,
                     const struct intake_options *options, bool *was_damaged, struct error *error)
{
    struct buffer summary = {0};
    struct diagnosis diagnosis = diagnosis_make(folder);
    bool ok = heal_folder(folder, &diagnosis, rows, options, &summary, error);
    if (summary.size > 0) {
        log_write(LOG_LEVEL_WARNING, "%s", summary.data);
    }
    if (was_damaged) {
        *was_damaged = !diagnosis_is_healthy(&diagnosis);
    }

    diagnosis_free(&diagnosis);
    buffer_free(&summary);
    return ok;
}
