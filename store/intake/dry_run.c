#include "store/intake/dry_run.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "job/resume_check.h"
#include "job/row.h"
#include "store/intake/intake_rules.h"
#include "store/intake/row_ids.h"
#include "store/items.h"
#include "store/reader.h"
#include "store/results.h"

struct intake_dry_run {
    struct intake_rules rules;
    struct database *ids;
    struct row_models *row_models;
    uint64_t row_count;
    uint64_t result_count;

    /* The last row, as judged. */
    Sheaf__Row checked;
    Sheaf__Error fault;

    /* NULL and 0 for a new job. */
    struct reader *stored;
    struct database *database;
    uint64_t stored_row_count;

    struct job_plan *plan;
    struct job_plan *stored_plan; /* only when the job may change rows */
};

/* Intake starts afresh in a folder whose job was never sealed. */
static bool holds_no_job(const char *folder)
{
    if (!file_exists_in(folder, DATABASE_FILE)) {
        return true;
    }

    struct error ignored;
    struct database *database = database_open(folder, DATABASE_READ, &ignored);
    bool is_blank = database && database_was_blank(database);
    database_close(database);
    return is_blank;
}

static bool open_stored(struct intake_dry_run *dry_run, Sheaf__JobHeader *header,
                        struct error *error)
{
    const char *folder = dry_run->rules.folder;
    if (!folder || !file_exists(folder)) {
        return true;
    }
    if (!file_is_folder(folder)) {
        return error_set(error, ERROR_BAD_INPUT, "%s is not a folder", folder);
    }
    dry_run->stored = reader_open(folder, error);
    if (!dry_run->stored) {
        return holds_no_job(folder);
    }

    const Sheaf__JobHeader *stored = reader_header(dry_run->stored);
    struct resume_check growth;
    if (!resume_check_accept(stored, header, &growth, error)) {
        return error_prefix(error, "%s", folder);
    }
    if (growth.may_change_rows) {
        dry_run->stored_plan = job_plan_create(stored, error);
        if (!dry_run->stored_plan) {
            return false;
        }
    }

    dry_run->stored_row_count = stored->seal->row_count;
    dry_run->database = database_open(folder, DATABASE_READ, error);
    return dry_run->database != NULL;
}

static bool make_plan(struct intake_dry_run *dry_run, const Sheaf__JobHeader *header,
                      struct error *error)
{
    dry_run->plan = job_plan_create(header, error);
    return dry_run->plan != NULL;
}

struct intake_dry_run *intake_dry_run_begin(const char *folder, Sheaf__JobHeader *header,
                                            const struct intake_options *options,
                                            struct error *error)
{
    struct intake_dry_run *dry_run = memory_allocate(1, sizeof *dry_run);
    dry_run->rules =
        (struct intake_rules){options->source, folder, options->retry_failed, header->seal};

    dry_run->ids = database_open_scratch(error);
    if (!dry_run->ids || !database_begin(dry_run->ids, error) ||
        !row_ids_begin(dry_run->ids, error) || !open_stored(dry_run, header, error) ||
        !make_plan(dry_run, header, error)) {
        intake_dry_run_free(dry_run);
        return NULL;
    }

    struct role_context role_context = {
        .seal = header->seal,
        .earlier = dry_run->stored ? reader_header(dry_run->stored)->seal : NULL,
        .hub = options->hub,
        .roots = options->roots,
    };
    dry_run->row_models = row_models_create(&role_context, options->prompt_file);
    if (options->rows_are_stored) {
        row_models_keep_locations(dry_run->row_models);
    }
    return dry_run;
}

void intake_dry_run_free(struct intake_dry_run *dry_run)
{
    if (!dry_run) {
        return;
    }

    job_plan_free(dry_run->plan);
    job_plan_free(dry_run->stored_plan);
    database_close(dry_run->database);
    reader_close(dry_run->stored);
    free(dry_run->fault.message);
    row_models_free(dry_run->row_models);
    database_close(dry_run->ids);
    free(dry_run);
}

static bool compare_with_stored(struct intake_dry_run *dry_run, const Sheaf__Row *row,
                                struct error *error)
{
    struct row_summary stored;
    if (!items_get_row_summary(dry_run->database, row->index, &stored, error)) {
        return false;
    }
    if (hash_equal(stored.hash, row_hash(row))) {
        return !dry_run->stored_plan ||
               resume_check_check_row(dry_run->stored_plan, dry_run->plan, row, error) ||
               error_prefix(error, "%s", dry_run->rules.source);
    }

    bool has_failure = false;
    return results_row_has_failure(dry_run->database, row->index, &has_failure, error) &&
           intake_rules_allow_change(&dry_run->rules, row, has_failure, error);
}

static bool count_results(struct intake_dry_run *dry_run, const Sheaf__Row *row,
                          struct error *error)
{
    uint64_t count = 0;
    for (uint32_t point_id = 0; point_id < job_plan_point_count(dry_run->plan); point_id++) {
        struct job_work work = job_plan_work(dry_run->plan, point_id, row);
        count += job_work_samples(work);
    }
    dry_run->result_count += count;
    return intake_rules_allow_results(&dry_run->rules, row, count, dry_run->result_count, error);
}

const Sheaf__Row *intake_dry_run_add(struct intake_dry_run *dry_run, const Sheaf__Row *row,
                                     struct error *error)
{
    dry_run->row_count++;
    free(dry_run->fault.message);
    sheaf__error__init(&dry_run->fault);
    if (!intake_rules_find_fault(&dry_run->rules, dry_run->ids, dry_run->row_models, row,
                                 &dry_run->fault, error)) {
        return NULL;
    }

    dry_run->checked = *row;
    if (dry_run->fault.message) {
        dry_run->checked.error = &dry_run->fault;
    }

    if (!count_results(dry_run, &dry_run->checked, error)) {
        return NULL;
    }

    bool is_new = row->index >= dry_run->stored_row_count;
    return is_new || compare_with_stored(dry_run, &dry_run->checked, error) ? &dry_run->checked
                                                                            : NULL;
}

bool intake_dry_run_end(const struct intake_dry_run *dry_run, struct error *error)
{
    return intake_rules_allow_count(&dry_run->rules, dry_run->row_count, dry_run->stored_row_count,
                                    error);
}

uint64_t intake_dry_run_stored_results(const struct intake_dry_run *dry_run)
{
    return dry_run->stored ? reader_header(dry_run->stored)->totals->done : 0;
}
