#include "store/intake/trial.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "job/growth.h"
#include "job/row.h"
#include "store/intake/intake_rules.h"
#include "store/intake/row_ids.h"
#include "store/items.h"
#include "store/reader.h"
#include "store/results.h"

struct trial {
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

static bool open_stored(struct trial *trial, Sheaf__JobHeader *header, struct error *error)
{
    const char *folder = trial->rules.folder;
    if (!folder || !file_exists(folder)) {
        return true;
    }
    if (!file_is_folder(folder)) {
        return error_set(error, ERROR_BAD_INPUT, "%s is not a folder", folder);
    }
    trial->stored = reader_open(folder, error);
    if (!trial->stored) {
        return holds_no_job(folder);
    }

    const Sheaf__JobHeader *stored = reader_header(trial->stored);
    struct job_growth growth;
    if (!job_growth_accept(stored, header, &growth, error)) {
        return error_prefix(error, "%s", folder);
    }
    if (growth.may_change_rows) {
        trial->stored_plan = job_plan_create(stored, error);
        if (!trial->stored_plan) {
            return false;
        }
    }

    trial->stored_row_count = stored->seal->row_count;
    trial->database = database_open(folder, DATABASE_READ, error);
    return trial->database != NULL;
}

static bool make_plan(struct trial *trial, const Sheaf__JobHeader *header, struct error *error)
{
    trial->plan = job_plan_create(header, error);
    return trial->plan != NULL;
}

struct trial *trial_begin(const char *folder, Sheaf__JobHeader *header,
                          const struct intake_options *options, struct error *error)
{
    struct trial *trial = memory_allocate(1, sizeof *trial);
    trial->rules =
        (struct intake_rules){options->source, folder, options->retry_failed, header->seal};

    trial->ids = database_open_scratch(error);
    if (!trial->ids || !database_begin(trial->ids, error) || !row_ids_begin(trial->ids, error) ||
        !open_stored(trial, header, error) || !make_plan(trial, header, error)) {
        trial_free(trial);
        return NULL;
    }

    struct casting casting = {
        .seal = header->seal,
        .earlier = trial->stored ? reader_header(trial->stored)->seal : NULL,
        .hub = options->hub,
        .roots = options->roots,
    };
    trial->row_models = row_models_create(&casting, options->prompt_file);
    if (options->rows_are_stored) {
        row_models_keep_locations(trial->row_models);
    }
    return trial;
}

void trial_free(struct trial *trial)
{
    if (!trial) {
        return;
    }

    job_plan_free(trial->plan);
    job_plan_free(trial->stored_plan);
    database_close(trial->database);
    reader_close(trial->stored);
    free(trial->fault.message);
    row_models_free(trial->row_models);
    database_close(trial->ids);
    free(trial);
}

static bool compare_with_stored(struct trial *trial, const Sheaf__Row *row, struct error *error)
{
    struct row_summary stored;
    if (!items_get_row_summary(trial->database, row->index, &stored, error)) {
        return false;
    }
    if (hash_equal(stored.hash, row_hash(row))) {
        return !trial->stored_plan ||
               job_growth_check_row(trial->stored_plan, trial->plan, row, error) ||
               error_prefix(error, "%s", trial->rules.source);
    }

    bool has_failure = false;
    return results_row_has_failure(trial->database, row->index, &has_failure, error) &&
           intake_rules_allow_change(&trial->rules, row, has_failure, error);
}

static bool count_results(struct trial *trial, const Sheaf__Row *row, struct error *error)
{
    uint64_t count = 0;
    for (uint32_t point_id = 0; point_id < job_plan_point_count(trial->plan); point_id++) {
        struct job_work work = job_plan_work(trial->plan, point_id, row);
        count += job_work_samples(work);
    }
    trial->result_count += count;
    return intake_rules_allow_results(&trial->rules, row, count, trial->result_count, error);
}

const Sheaf__Row *trial_add(struct trial *trial, const Sheaf__Row *row, struct error *error)
{
    trial->row_count++;
    free(trial->fault.message);
    sheaf__error__init(&trial->fault);
    if (!intake_rules_find_fault(&trial->rules, trial->ids, trial->row_models, row, &trial->fault,
                                 error)) {
        return NULL;
    }

    trial->checked = *row;
    if (trial->fault.message) {
        trial->checked.error = &trial->fault;
    }

    if (!count_results(trial, &trial->checked, error)) {
        return NULL;
    }

    bool is_new = row->index >= trial->stored_row_count;
    return is_new || compare_with_stored(trial, &trial->checked, error) ? &trial->checked : NULL;
}

bool trial_end(const struct trial *trial, struct error *error)
{
    return intake_rules_allow_count(&trial->rules, trial->row_count, trial->stored_row_count,
                                    error);
}

uint64_t trial_stored_results(const struct trial *trial)
{
    return trial->stored ? reader_header(trial->stored)->totals->done : 0;
}
