#include "store/intake/intake.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "job/models/row_models.h"
#include "job/numerics.h"
#include "job/plugin/spec_plugin.h"
#include "job/render/conversation.h"
#include "job/resume_check.h"
#include "job/row.h"
#include "job/variant.h"
#include "proto/framing.h"
#include "store/intake/kept_items.h"
#include "store/intake/row_ids.h"
#include "store/internal.h"
#include "store/reader.h"
#include "store/update/summary.h"

#define MAX_RESULTS UINT64_C(1000000000000)

enum {
    MAX_ROW_FAILURES = 1000000 /* a bad row's failures are all written during the intake */
};

struct intake {
    struct store *store; /* NULL in a dry run */
    const char *folder;
    char *source;
    bool retry_failed;
    bool will_compute;
    bool has_unnamed_plugin;
    bool has_retried; /* some row has lost its failed results */
    bool is_sealed;

    /* Both are the store's own, except in a dry run, which has the first only for a stored job. */
    struct database *database;
    struct database *ids;

    /* The job as the folder has it, if it has one. */
    struct reader *reader; /* holds its header in a dry run */
    struct job_plan *stored_plan;
    uint64_t stored_row_count;
    uint64_t stored_results;
    struct resume_check changes;

    Sheaf__JobHeader *header;
    struct row_models *row_models;
    struct result_expander *expander;
    struct item_order *order;
    struct progress progress;
    uint64_t row_count;
    struct hash rows_hash;

    /* The current row, the samples that it lacks, and the most that any of them may generate. */
    Sheaf__Row row;
    Sheaf__Error fault;
    struct item_runs runs;
    uint64_t max_tokens;
    struct result_batch failures;

    /* In an update: what the earlier job gives, and what the current row lacks even so. */
    struct kept_items kept;
    struct item_runs missing;
    uint64_t bad_row_results;
    char *first_fault;
};

/* How a row stands to the stored one of its index. */
struct row_change {
    bool is_new;    /* there is none, or it is replaced */
    bool replaces;  /* the stored row goes, with its results */
    bool retries;   /* its failed items become unfinished */
    bool has_moved; /* to another line of its file */
};

/* Beginning */

static struct intake *create(const char *folder, Sheaf__JobHeader *header,
                             const struct intake_options *options)
{
    struct intake *intake = memory_allocate(1, sizeof *intake);
    intake->folder = folder;
    intake->source = memory_copy_string(options->source == NULL ? "the prompts" : options->source);
    intake->retry_failed = options->retry_failed;
    intake->will_compute = options->will_compute;
    intake->has_unnamed_plugin = options->has_unnamed_plugin;
    intake->header = header;
    return intake;
}

static void keep_column_types(struct intake *intake, const Sheaf__JobHeader *stored)
{
    if (intake->header->column_types_json == NULL && stored->column_types_json != NULL) {
        intake->header->column_types_json = memory_copy_string(stored->column_types_json);
    }
}

static bool accept_stored(struct intake *intake, const Sheaf__JobHeader *stored,
                          struct error *error)
{
    if (!resume_check_accept(stored, intake->header, &intake->changes, error)) {
        return error_prefix(error, "%s", intake->folder);
    }
    keep_column_types(intake, stored);
    intake->stored_row_count = stored->seal->row_count;
    intake->stored_plan = job_plan_create(stored, error);
    return intake->stored_plan != NULL;
}

static bool open_updated(struct intake *intake, const struct intake_options *options,
                         struct error *error)
{
    intake->kept = (struct kept_items){
        .reuse = reuse_open(options->updated_folder, intake->header, options->retry_failed, error),
        .database = intake->database,
        .expander = intake->expander,
        .progress = &intake->progress,
    };
    if (intake->kept.reuse != NULL && options->rows_are_stored) {
        keep_column_types(intake, reuse_earlier_header(intake->kept.reuse));
    }
    return intake->kept.reuse != NULL;
}

/* `stored` is NULL for a new job. */
static bool prepare(struct intake *intake, const Sheaf__JobHeader *stored,
                    const struct intake_options *options, struct error *error)
{
    if (!database_begin(intake->ids, error) || !row_ids_begin(intake->ids, error) ||
        (stored != NULL && !accept_stored(intake, stored, error))) {
        return false;
    }

    intake->expander = result_expander_create(intake->header, error);
    if (intake->expander == NULL ||
        (options->updated_folder != NULL && !open_updated(intake, options, error))) {
        return false;
    }

    struct role_context role_context = {
        .seal = intake->header->seal,
        .earlier = stored == NULL ? NULL : stored->seal,
        .is_update = options->updated_folder != NULL,
        .hub = options->hub,
        .roots = options->roots,
    };
    if (role_context.is_update) {
        role_context.earlier = reuse_earlier_header(intake->kept.reuse)->seal;
    }
    intake->row_models = row_models_create(&role_context, options->prompt_file);
    if (options->rows_are_stored) {
        row_models_keep_locations(intake->row_models);
    }
    return true;
}

struct intake *intake_begin(struct store *store, const Sheaf__JobHeader *header,
                            const struct intake_options *options, struct error *error)
{
    assert(store_pending_bytes(store) == 0);

    struct intake *intake = create(store->folder, framing_copy(&header->base), options);
    intake->store = store;
    intake->database = intake->ids = store->database;
    intake->stored_results = store->progress.totals.done;

    if (prepare(intake, store->header, options, error) &&
        (store->header == NULL
             ? database_create_tables(store->database, error)
             : results_load_progress(store->database, &intake->progress, error))) {
        intake->order = item_order_begin(store->database, &options->order, error);
    }
    if (intake->order == NULL) {
        intake_free(intake);
        return NULL;
    }

    /* Every row comes again, and is counted again. */
    intake->progress.totals.total = 0;
    return intake;
}

/* Opens the job that the folder holds, if any. One that was never sealed counts as none. */
static bool open_to_read(struct intake *intake, struct error *error)
{
    const char *folder = intake->folder;
    if (folder == NULL || !file_exists(folder)) {
        return true;
    }
    if (!file_is_folder(folder)) {
        return error_set(error, ERROR_BAD_INPUT, "%s is not a folder", folder);
    }

    struct error ignored;
    intake->reader = reader_open(folder, error);
    intake->database = database_open(folder, DATABASE_READ, intake->reader ? error : &ignored);
    if (intake->reader == NULL) {
        return !file_exists_in(folder, DATABASE_FILE) ||
               (intake->database != NULL && database_was_blank(intake->database));
    }
    intake->stored_results = reader_header(intake->reader)->totals->done;
    return intake->database != NULL;
}

struct intake *intake_begin_dry_run(const char *folder, Sheaf__JobHeader *header,
                                    const struct intake_options *options, struct error *error)
{
    struct intake *intake = create(folder, header, options);
    intake->ids = database_open_scratch(error);
    if (intake->ids == NULL || (options->updated_folder == NULL && !open_to_read(intake, error)) ||
        !prepare(intake, intake->reader ? reader_header(intake->reader) : NULL, options, error)) {
        intake_free(intake);
        return NULL;
    }
    return intake;
}

void intake_free(struct intake *intake)
{
    if (intake == NULL) {
        return;
    }

    result_batch_free(&intake->failures);
    free(intake->runs.runs);
    free(intake->missing.runs);
    free(intake->first_fault);
    free(intake->fault.message);
    progress_free(&intake->progress);
    item_order_free(intake->order);
    result_expander_free(intake->expander);
    row_models_free(intake->row_models);
    kept_items_free(&intake->kept);
    job_plan_free(intake->stored_plan);

    if (intake->store == NULL) {
        reader_close(intake->reader);
        database_close(intake->database);
        database_close(intake->ids);
    } else {
        sheaf__job_header__free_unpacked(intake->header, NULL);
        if (!intake->is_sealed) {
            struct error ignored;
            database_begin(intake->database, &ignored);
        }
    }
    free(intake->source);
    free(intake);
}

/* Checking a row, which changes nothing in the store */

static bool check_chat_decided(const Sheaf__JobHeader *header, const Sheaf__Row *row,
                               struct error *error)
{
    if (!job_has_variants(header)) {
        return conversation_check_decided(header->seal, row, error);
    }

    for (size_t i = 0; i < header->n_points; i++) {
        const Sheaf__Point *point = header->points[i];
        Sheaf__Row seen = variant_row(row, point);
        if (!conversation_check_decided(variant_at(header->seal, point->variant), &seen, error)) {
            return error_prefix(error, "point %s", point->name);
        }
    }
    return true;
}

/* Gives the fault a message if the row is bad in a way that its reader cannot see. */
static bool find_fault(struct intake *intake, const Sheaf__Row *row, struct error *error)
{
    Sheaf__Error *fault = &intake->fault;
    free(fault->message);
    sheaf__error__init(fault);

    fault->code = (char *)error_code_name(ERROR_BAD_ROW);
    if (!row_ids_claim(intake->ids, row, &fault->message, error)) {
        return false;
    }
    if (fault->message != NULL || row->error != NULL) {
        return true;
    }
    if (!check_chat_decided(intake->header, row, error)) {
        return false;
    }

    fault->code = (char *)error_code_name(ERROR_BAD_SETTING);
    return row_models_add(intake->row_models, row, &fault->message, error) ||
           error_prefix(error, "%s", intake->source);
}

static bool compare_with_stored(const struct intake *intake, struct hash hash,
                                struct row_change *out, struct error *error)
{
    const Sheaf__Row *row = &intake->row;
    struct row_summary stored;
    if (!items_get_row_summary(intake->database, row->index, &stored, error)) {
        return false;
    }

    bool is_same = hash_equal(stored.hash, hash);
    bool has_failure = false;
    if ((!is_same || intake->retry_failed) &&
        !results_row_has_failure(intake->database, row->index, &has_failure, error)) {
        return false;
    }

    out->retries = has_failure && intake->retry_failed;
    if (!is_same && !out->retries) {
        const char *advice = has_failure ? "pass --retry-failed to accept a repaired row"
                                         : "give --update to compute only the rows that changed";
        return error_set(error, ERROR_BAD_INPUT,
                         "%s: %s differs from the row that the job in %s began with; %s",
                         intake->source, row_place_of(row).text, intake->folder, advice);
    }

    out->is_new = out->replaces = out->retries && (!is_same || row->error != NULL);
    out->has_moved = stored.line != row->line;
    if (out->replaces || !intake->changes.may_change_rows) {
        return true;
    }
    return resume_check_row(intake->stored_plan, result_expander_plan(intake->expander), row,
                            error) ||
           error_prefix(error, "%s", intake->source);
}

/* How many samples the stored job asked of a row under a point. */
static uint32_t stored_sample_count(const struct intake *intake, uint32_t point_id,
                                    const Sheaf__Row *row)
{
    const struct job_plan *plan = intake->stored_plan;
    return point_id < job_plan_point_count(plan)
               ? job_work_samples(job_plan_work(plan, point_id, row))
               : 0;
}

/* Fills `runs` with the samples that the row lacks, and returns how many it has in all. */
static uint64_t plan_runs(struct intake *intake, const Sheaf__Row *row, bool is_new)
{
    uint64_t count = 0;
    intake->runs.count = 0;
    intake->max_tokens = 0;
    for (uint32_t point_id = 0; point_id < intake->header->n_points; point_id++) {
        struct job_work work = job_plan_work(result_expander_plan(intake->expander), point_id, row);
        uint32_t stored = is_new ? 0 : stored_sample_count(intake, point_id, row);
        count += job_work_samples(work);
        if (job_work_samples(work) <= stored) {
            continue;
        }

        intake->max_tokens = size_max(intake->max_tokens, work.likely_tokens);

        /* A search that gives several results is run once more, for those that are missing. */
        uint32_t missing = job_work_samples(work) - stored;
        bool is_search = work.samples_per_item > 1;
        struct item_run run = {
            .point_id = point_id,
            .first_sample = stored,
            .item_count = is_search ? 1 : missing,
            .samples_per_item = is_search ? missing : 1,
        };
        item_runs_add(&intake->runs, run);
    }
    return count;
}

/* Adds the row's `count` results to the job's, within the limits. */
static bool count_results(struct intake *intake, uint64_t count, struct error *error)
{
    const Sheaf__Row *row = &intake->row;
    if (row->error != NULL && count > MAX_ROW_FAILURES) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s: a bad row would have %" PRIu64
                         " failed results, and the limit is %d; mend it: %s",
                         intake->source, count, MAX_ROW_FAILURES, row->error->message);
    }

    if (row->error != NULL && intake->first_fault == NULL) {
        intake->first_fault = memory_copy_string(row->error->message);
    }
    intake->bad_row_results += row->error != NULL ? count : 0;
    intake->progress.totals.total += count;
    return intake->progress.totals.total <= MAX_RESULTS ||
           error_set(error, ERROR_BAD_INPUT,
                     "%s: %s takes the job past the limit of %" PRIu64
                     " results; lower n, or split the job",
                     intake->source, row_place_of(row).text, MAX_RESULTS);
}

/* Storing a row */

static bool fail_run(struct intake *intake, const Sheaf__Row *row, const struct item_run *run,
                     struct error *error)
{
    for (uint32_t i = 0; i < run->item_count * run->samples_per_item; i++) {
        Sheaf__Result result =
            results_failure(row->index, run->point_id, run->first_sample + i, row->error);
        result_batch_clear(&intake->failures);
        result_batch_add(&intake->failures, intake->expander, row, RESULTS_NO_ITEM, &result);
        if (!results_store(intake->database, &intake->failures, &intake->progress, error)) {
            return false;
        }
    }
    return true;
}

/* Gives the row these items or, if it is bad, their failures. */
static bool add_work(struct intake *intake, const Sheaf__Row *row, const struct item_runs *list,
                     struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && row->error != NULL && i < list->count; i++) {
        ok = fail_run(intake, row, &list->runs[i], error);
    }
    for (size_t i = 0; ok && row->error == NULL && i < list->count; i += SPAN_MAX_RUNS) {
        struct item_layout layout;
        ok = items_put_layout(intake->database, list, i, &layout, error) &&
             item_order_add(intake->order, row, layout, intake->max_tokens, error);
    }
    return ok;
}

static bool put_row(struct intake *intake, struct row_change change, struct error *error)
{
    struct database *database = intake->database;
    struct progress *progress = &intake->progress;
    const Sheaf__Row *row = &intake->row;

    if (change.replaces && (!results_drop_row(database, row->index, progress, error) ||
                            !items_retire(database, row->index, progress, error))) {
        return false;
    }
    if (change.is_new) {
        return items_put_row(database, row, error);
    }

    if (change.retries && !results_drop_failed(database, row->index, progress, error)) {
        return false;
    }
    /* The digest covers the names of points. */
    if (intake->changes.new_names &&
        !results_rehash_row(database, intake->expander, row, progress, error)) {
        return false;
    }

    bool may_have_new_prompts =
        row->n_prompts > 0 && intake->header->n_points > job_plan_point_count(intake->stored_plan);
    return !(change.has_moved || may_have_new_prompts) || items_put_row(database, row, error);
}

bool intake_add(struct intake *intake, const Sheaf__Row *row, struct error *error)
{
    assert(row->index == intake->row_count && row->id != NULL);
    intake->row_count++;

    if (!find_fault(intake, row, error)) {
        return false;
    }

    /* The first point stays the first when a job grows, so the row keeps its hash. */
    intake->row = variant_row(row, intake->header->points[0]);
    if (intake->fault.message != NULL) {
        intake->row.error = &intake->fault;
    }

    struct hash hash = row_hash(&intake->row);
    intake->rows_hash = hash_chain(intake->rows_hash, &hash, sizeof hash);

    struct row_change change = {.is_new = row->index >= intake->stored_row_count};
    if ((!change.is_new && !compare_with_stored(intake, hash, &change, error)) ||
        !count_results(intake, plan_runs(intake, &intake->row, change.is_new), error)) {
        return false;
    }
    intake->has_retried |= change.retries;

    const struct item_runs *work = &intake->runs;
    if (intake->kept.reuse != NULL && intake->row.error == NULL) {
        intake->missing.count = 0;
        if (!kept_items_take(&intake->kept, &intake->row, work, &intake->missing, error)) {
            return false;
        }
        work = &intake->missing;
    }
    return intake->store == NULL ||
           (put_row(intake, change, error) && add_work(intake, &intake->row, work, error));
}

const Sheaf__Row *intake_last_row(const struct intake *intake)
{
    return &intake->row;
}

uint64_t intake_stored_results(const struct intake *intake)
{
    return intake->stored_results + intake->kept.result_count;
}

char *intake_describe_update(const struct intake *intake)
{
    uint64_t kept = intake->kept.result_count;
    uint64_t missing = intake->progress.totals.total - kept - intake->bad_row_results;
    return intake->kept.reuse ? update_summary(intake->kept.reuse, intake->header, kept, missing)
                              : NULL;
}

/* Sealing */

void intake_set_column_types(struct intake *intake, char *column_types_json)
{
    free(intake->header->column_types_json);
    intake->header->column_types_json = column_types_json;
}

/* Whether results.pb, if there is one, has the job's results still. */
static bool keeps_results(const struct intake *intake)
{
    const struct store *store = intake->store;
    return store->header != NULL && progress_is_complete(&intake->progress) &&
           hash_equal(intake->progress.totals.digest, store->progress.totals.digest);
}

static bool check_can_compute(const struct intake *intake, struct error *error)
{
    bool has_work = intake->has_retried || intake->progress.totals.total > intake->stored_results;
    if (has_work && intake->has_unnamed_plugin) {
        return spec_plugin_refuse_unnamed(intake->header->seal->plugin, error);
    }
    return !has_work || !intake->will_compute ||
           numerics_check(intake->header->seal->numerics, error) ||
           error_prefix(error, "%s", intake->folder);
}

/* Such an edit is a mistake, which must not displace the job and the one before it. */
static bool check_update_has_work(const struct intake *intake, struct error *error)
{
    return intake->kept.reuse == NULL || intake->first_fault == NULL ||
           intake->bad_row_results < intake->progress.totals.total ||
           error_set(
               error, ERROR_BAD_INPUT,
               "every row of the edited job would fail, so the job is left as it was. A command "
               "that names the model and the prompts takes nothing from the stored job. %s: %s",
               intake->source, intake->first_fault);
}

bool intake_seal(struct intake *intake, struct error *error)
{
    struct store *store = intake->store;
    if (intake->row_count < intake->stored_row_count) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s: %" PRIu64 " rows were read, but the job in %s has %" PRIu64
                         "; a job cannot lose rows without --update",
                         intake->source, intake->row_count, intake->folder,
                         intake->stored_row_count);
    }
    if (!check_can_compute(intake, error) || !check_update_has_work(intake, error)) {
        return false;
    }
    if (store == NULL) {
        return true;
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
    intake->is_sealed = folder_lock_check(store->lock, error) &&
                        progress_save_header(database, intake->header, error) &&
                        progress_save(database, &intake->progress, error) &&
                        (keeps_results(intake) || store_retire_results_file(store, error)) &&
                        database_commit(database, error);
    return intake->is_sealed && store_reload(store, error);
}
