#include "store/intake/intake.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "job/models/row_models.h"
#include "job/resume_check.h"
#include "job/row.h"
#include "proto/framing.h"
#include "store/intake/intake_rules.h"
#include "store/intake/item_order.h"
#include "store/intake/row_ids.h"
#include "store/internal.h"

struct intake {
    struct store *store;
    char *source;
    struct intake_rules rules;
    bool is_sealed;
    struct resume_check growth;

    Sheaf__JobHeader *header;
    struct row_models *row_models;
    struct result_expander *result_expander;
    struct item_order *order;
    struct progress progress;

    uint64_t stored_row_count;
    uint64_t row_count;
    struct hash rows_hash;

    /* What the row at hand lacks, and the most that any of it may generate. */
    struct item_run *runs; /* [points] */
    uint64_t max_tokens;
    struct result_batch failures;
};

static bool prepare(struct intake *intake, struct error *error)
{
    struct store *store = intake->store;
    if (!database_begin(store->database, error) || !row_ids_begin(store->database, error)) {
        return false;
    }
    if (store->header == NULL) {
        return database_create_tables(store->database, error);
    }

    if (!resume_check_accept(store->header, intake->header, &intake->growth, error)) {
        return error_prefix(error, "%s", store->folder);
    }
    intake->stored_row_count = store->header->seal->row_count;
    if (!progress_load(store->database, &intake->progress, error)) {
        return false;
    }

    /* Every row comes again, and is counted again. */
    intake->progress.totals.total = 0;
    return true;
}

struct intake *intake_begin(struct store *store, const Sheaf__JobHeader *header,
                            const struct intake_options *options, struct error *error)
{
    assert(store_pending_bytes(store) == 0);

    struct intake *intake = memory_allocate(1, sizeof *intake);
    intake->store = store;
    intake->source = memory_copy_string(options->source == NULL ? "the prompts" : options->source);
    intake->header = framing_copy(&header->base);
    intake->rules = (struct intake_rules){intake->source, store->folder, options->retry_failed,
                                          intake->header->seal};

    if (prepare(intake, error)) {
        intake->result_expander = result_expander_create(intake->header, error);
    }
    if (intake->result_expander != NULL) {
        intake->order = item_order_begin(store->database, &options->order, error);
    }
    if (intake->order == NULL) {
        intake_free(intake);
        return NULL;
    }

    struct role_context role_context = {
        .seal = intake->header->seal,
        .earlier = store->header == NULL ? NULL : store->header->seal,
        .hub = options->hub,
        .roots = options->roots,
    };
    intake->row_models = row_models_create(&role_context, options->prompt_file);
    if (options->rows_are_stored) {
        row_models_keep_locations(intake->row_models);
    }
    intake->runs = memory_allocate(intake->header->n_points, sizeof *intake->runs);
    return intake;
}

void intake_free(struct intake *intake)
{
    if (intake == NULL) {
        return;
    }

    if (!intake->is_sealed) {
        struct error ignored;
        database_begin(intake->store->database, &ignored);
    }
    result_batch_free(&intake->failures);
    free(intake->runs);
    progress_free(&intake->progress);
    item_order_free(intake->order);
    result_expander_free(intake->result_expander);
    row_models_free(intake->row_models);
    sheaf__job_header__free_unpacked(intake->header, NULL);
    free(intake->source);
    free(intake);
}

/* How many samples the stored job asked of a row under a point. */
static uint32_t stored_sample_count(const struct intake *intake, uint32_t point_id,
                                    const Sheaf__Row *row)
{
    const struct job_plan *plan = result_expander_plan(intake->store->result_expander);
    return point_id < job_plan_point_count(plan)
               ? job_work_samples(job_plan_work(plan, point_id, row))
               : 0;
}

/* Fills `runs` with the samples that the row lacks, and returns how many runs that takes. */
static size_t plan_runs(struct intake *intake, const Sheaf__Row *row, bool is_new)
{
    size_t count = 0;
    intake->max_tokens = 0;
    for (uint32_t point_id = 0; point_id < intake->header->n_points; point_id++) {
        struct job_work work =
            job_plan_work(result_expander_plan(intake->result_expander), point_id, row);
        uint32_t stored = is_new ? 0 : stored_sample_count(intake, point_id, row);
        intake->progress.totals.total += job_work_samples(work);
        if (job_work_samples(work) <= stored) {
            continue;
        }

        intake->max_tokens = size_max(intake->max_tokens, work.likely_tokens);

        /* A search that gives several results is run once more, for those that are missing. */
        uint32_t missing = job_work_samples(work) - stored;
        bool is_search = work.samples_per_item > 1;
        intake->runs[count++] = (struct item_run){
            .point_id = point_id,
            .first_sample = stored,
            .item_count = is_search ? 1 : missing,
            .samples_per_item = is_search ? missing : 1,
        };
    }
    return count;
}

static bool fail_run(struct intake *intake, const Sheaf__Row *row, const struct item_run *run,
                     struct error *error)
{
    for (uint32_t i = 0; i < run->item_count * run->samples_per_item; i++) {
        Sheaf__Result result =
            results_failure(row->index, run->point_id, run->first_sample + i, row->error);
        result_batch_clear(&intake->failures);
        result_batch_add(&intake->failures, intake->result_expander, row, RESULTS_NO_ITEM, &result);
        if (!results_store(intake->store->database, &intake->failures, &intake->progress, error)) {
            return false;
        }
    }
    return true;
}

/* Gives the row the items that it lacks or, if it is bad, the failures. */
static bool add_work(struct intake *intake, const Sheaf__Row *row, bool is_new, struct error *error)
{
    const uint64_t *total = &intake->progress.totals.total;
    uint64_t before = *total;
    size_t run_count = plan_runs(intake, row, is_new);
    if (!intake_rules_allow_results(&intake->rules, row, *total - before, *total, error)) {
        return false;
    }

    if (row->error == NULL && run_count > 0) {
        struct item_layout layout;
        return items_put_layout(intake->store->database, intake->runs, run_count, &layout, error) &&
               item_order_add(intake->order, row, layout, intake->max_tokens, error);
    }

    for (size_t i = 0; i < run_count; i++) {
        if (!fail_run(intake, row, &intake->runs[i], error)) {
            return false;
        }
    }
    return true;
}

static bool add_new_row(struct intake *intake, const Sheaf__Row *row, struct error *error)
{
    return items_put_row(intake->store->database, row, error) && add_work(intake, row, true, error);
}

static bool carry_results_over(struct intake *intake, const Sheaf__Row *row, struct error *error)
{
    struct store *store = intake->store;
    struct resume_check growth = intake->growth;
    if (growth.may_change_rows &&
        !resume_check_check_row(result_expander_plan(store->result_expander),
                                result_expander_plan(intake->result_expander), row, error)) {
        return error_prefix(error, "%s", intake->source);
    }

    /* The digest covers the names of points. */
    return !growth.new_names || results_rehash_row(store->database, intake->result_expander, row,
                                                   &intake->progress, error);
}

static bool add_stored_row(struct intake *intake, const Sheaf__Row *row, struct hash hash,
                           struct error *error)
{
    struct database *database = intake->store->database;
    struct progress *progress = &intake->progress;

    struct row_summary stored;
    if (!items_get_row_summary(database, row->index, &stored, error)) {
        return false;
    }

    bool is_same = hash_equal(stored.hash, hash);
    bool has_failure = false;
    if ((!is_same || intake->rules.retry_failed) &&
        !results_row_has_failure(database, row->index, &has_failure, error)) {
        return false;
    }

    bool retries = has_failure && intake->rules.retry_failed;
    if (!is_same && !intake_rules_allow_change(&intake->rules, row, has_failure, error)) {
        return false;
    }
    if (retries && (!is_same || row->error != NULL)) {
        return results_drop_row(database, row->index, progress, error) &&
               items_retire(database, row->index, progress, error) &&
               add_new_row(intake, row, error);
    }

    if (retries && !results_drop_failed(database, row->index, progress, error)) {
        return false;
    }
    if (!carry_results_over(intake, row, error)) {
        return false;
    }
    if (stored.line != row->line && !items_put_row(database, row, error)) {
        return false;
    }
    return add_work(intake, row, false, error);
}

bool intake_add(struct intake *intake, const Sheaf__Row *row, struct error *error)
{
    assert(row->index == intake->row_count && row->id != NULL);
    intake->row_count++;

    Sheaf__Row checked = *row;
    Sheaf__Error fault = SHEAF__ERROR__INIT;
    if (!intake_rules_find_fault(&intake->rules, intake->store->database, intake->row_models, row,
                                 &fault, error)) {
        return false;
    }
    if (fault.message != NULL) {
        checked.error = &fault;
    }

    struct hash hash = row_hash(&checked);
    intake->rows_hash = hash_chain(intake->rows_hash, &hash, sizeof hash);
    bool ok = row->index < intake->stored_row_count ? add_stored_row(intake, &checked, hash, error)
                                                    : add_new_row(intake, &checked, error);
    free(fault.message);
    return ok;
}

/* Whether results.pb, if there is one, has the job's results still. */
static bool keeps_results(const struct intake *intake)
{
    const struct store *store = intake->store;
    return store->header != NULL && progress_is_complete(&intake->progress) &&
           hash_equal(intake->progress.totals.digest, store->progress.totals.digest);
}

bool intake_seal(struct intake *intake, struct error *error)
{
    struct store *store = intake->store;
    if (!intake_rules_allow_count(&intake->rules, intake->row_count, intake->stored_row_count,
                                  error)) {
        return false;
    }

    Sheaf__Seal *seal = intake->header->seal;
    seal->has_row_count = true;
    seal->row_count = intake->row_count;
    free(seal->rows_hash);
    seal->rows_hash = memory_copy_string(hash_format(intake->rows_hash).digits);

    struct database *database = store->database;
    struct hash numbering = {0};
    if (!row_ids_end(database, error) || !item_order_end(intake->order, &intake->progress, error) ||
        !items_hash_numbering(database, &numbering, error)) {
        return false;
    }

    intake->progress.numbering = numbering.low;
    intake->is_sealed = folder_lock_check(store->owner, error) &&
                        progress_save_header(database, intake->header, error) &&
                        progress_save(database, &intake->progress, error) &&
                        (keeps_results(intake) || store_retire_results_file(store, error)) &&
                        database_commit(database, error);
    return intake->is_sealed && store_reload(store, error);
}
