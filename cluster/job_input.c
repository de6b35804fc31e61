#include "cluster/job_input.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/models/row_models.h"
#include "job/numerics.h"
#include "job/path.h"
#include "job/points/point.h"
#include "job/prompts/files/prompt_files.h"
#include "job/row.h"
#include "job/seal.h"
#include "job/variant.h"
#include "proto/framing.h"
#include "results/export/destination.h"
#include "store/folder_lock.h"
#include "store/heal/heal.h"
#include "store/items.h"
#include "store/reader.h"
#include "store/update/replacement.h"

/* Waits out a lock whose holder has gone silent, and settles an update that was cut short. A live
 * holder is an error. */
static bool await_folder(const char *folder, struct error *error)
{
    if (!folder_lock_is_present(folder) && !replacement_is_pending(folder)) {
        return true;
    }

    struct folder_lock *lock = folder_lock_take(folder, error);
    bool ok = lock && replacement_settle(folder, error);
    folder_lock_release(lock);
    return ok;
}

/* A folder that cannot be read is reported when it is locked, unless it alone could name the job.
 */
static bool read_stored(struct job_input *input, const char *folder, struct job_overrides overrides,
                        struct error *error)
{
    if (input->diagnosis.header) {
        input->stored = framing_copy(&input->diagnosis.header->base);
        return true;
    }

    struct reader *reader = reader_open(folder, error);
    if (!reader) {
        const struct job_spec *spec = input->spec;
        return spec->model || spec->prompts || spec->prompt || overrides.model || overrides.prompts;
    }
    input->stored = framing_copy(&reader_header(reader)->base);
    reader_close(reader);
    return true;
}

/* Refuses what can be told without the models and the rows. Intake finds a job that would grow. */
static bool check_numerics(const struct job_input *input, const char *folder, struct error *error)
{
    const Sheaf__Totals *totals = input->stored ? input->stored->totals : NULL;
    bool has_work =
        totals && (totals->done < totals->total || (input->retry_failed && totals->failed > 0));
    return !has_work || numerics_check(input->stored->seal->numerics, error) ||
           error_prefix(error, "%s", folder);
}

bool job_input_read_folder(struct job_input *input, struct job_overrides overrides, bool will_run,
                           struct error *error)
{
    const char *out = overrides.out ? overrides.out : input->spec->out;
    if (!out || !out[0]) {
        return true;
    }

    char *folder = path_resolve(out, NULL);
    bool ok =
        destination_check_job_folder(folder, error) && (!will_run || await_folder(folder, error));
    if (ok && will_run) {
        input->diagnosis = diagnosis_make(folder);
    }
    ok = ok && read_stored(input, folder, overrides, error) &&
         (!will_run || input->is_update || check_numerics(input, folder, error));
    free(folder);

    if (!ok || !input->stored) {
        return ok;
    }
    return input->is_update ? job_resume_fill_edit(input->spec, input->stored, overrides, error)
                            : job_resume_fill(input->spec, input->stored, overrides, error);
}

/* A second reading of the job's prompts, which begins only if a row is needed. */
struct rereading {
    const struct job_spec *spec;
    struct prompt_reader *reader;
};

static bool reread_row(void *context, const Sheaf__Row **row, struct error *error)
{
    struct rereading *rereading = context;
    const struct job_spec *spec = rereading->spec;
    if (!rereading->reader && spec->prompts && !prompt_files_are_present(spec)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s is not a file that can be read again; give one with --prompts",
                         job_spec_source(spec));
    }
    if (!rereading->reader) {
        rereading->reader = prompt_reader_open(spec, NULL, error);
    }
    return rereading->reader && prompt_reader_next(rereading->reader, row, error);
}

static bool heal(const struct job_input *input, struct error *error)
{
    const struct job_spec *spec = input->spec;
    struct rereading rereading = {.spec = spec};
    struct row_source rows = {reread_row, &rereading};
    struct intake_options options = {.prompt_file = spec->prompts, .rows_are_stored = true};
    struct buffer account = {0};
    bool ok = heal_folder(spec->out, &input->diagnosis, rows, &options, &account, error);
    listener_note_text(input->listener, &account);
    prompt_reader_close(rereading.reader);
    return ok;
}

/* Rows may have been mended or edited in the file, if that is still there. */
static bool reads_prompts(const struct job_input *input)
{
    const struct job_spec *spec = input->spec;
    return !input->stored || job_resume_reads_prompts(spec, input->stored) ||
           ((input->retry_failed || input->is_update) && prompt_files_are_present(spec));
}

static void note_stored_rows(const struct job_input *input)
{
    char *message = memory_format("%s cannot be read again, so the update keeps the stored rows; "
                                  "give --prompts for others",
                                  job_spec_source(input->spec));
    input->listener->note(input->listener->context, message);
    free(message);
}

bool job_input_open_rows(struct job_input *input, struct error *error)
{
    if (!heal(input, error)) {
        return false;
    }
    input->spec->has_stored_rows = !reads_prompts(input);
    if (input->spec->has_stored_rows) {
        if (input->is_update && input->spec->prompts) {
            note_stored_rows(input);
        }
        return true;
    }

    struct prompt_listener listener = {input->listener->warn, input->listener->context,
                                       &input->listener->download};
    input->reader = prompt_reader_open(input->spec, &listener, error);
    return input->reader != NULL;
}

static struct role_context role_context_of(const struct job_input *input)
{
    return (struct role_context){.earlier = input->stored ? input->stored->seal : NULL,
                                 .is_update = input->is_update,
                                 .hub = &input->listener->download};
}

void job_input_tell_reader(struct prompt_reader *reader, const Sheaf__Seal *seal)
{
    for (size_t i = 0; i < variant_count(seal); i++) {
        if (point_is_for_chat(variant_at(seal, i))) {
            prompt_reader_expect_chat(reader);
        }
    }
}

bool job_input_seal(struct job_input *input, struct error *error)
{
    struct role_context context = role_context_of(input);
    input->header = job_seal(input->spec, &context, error);
    input->listener->progress_ended(input->listener->context);

    if (input->header) {
        input->header->working_folder = path_working_folder();
    }
    if (input->header && input->reader) {
        job_input_tell_reader(input->reader, input->header->seal);
    }
    return input->header != NULL;
}

struct intake_options job_input_intake_options(const struct job_input *input)
{
    return (struct intake_options){
        .source = job_spec_source(input->spec),
        .prompt_file = input->spec->prompts,
        .hub = &input->listener->download,
        .rows_are_stored = input->reader == NULL,
        .retry_failed = input->retry_failed,
        .will_compute = true,
        .has_unnamed_plugin = input->spec->plugin && !input->spec->plugin_file,
        .updated_folder = input->is_update && input->stored ? input->spec->out : NULL,
    };
}

static Sheaf__Row *read_stored_row(struct job_input *input, uint64_t index, struct error *error)
{
    if (input->store) {
        return store_read_row(input->store, index, error);
    }
    if (!input->database) {
        input->database = database_open_to_read(input->spec->out, error);
    }
    return input->database ? items_get_row(input->database, index, error) : NULL;
}

/* A request without max_tokens got OpenAI's default when it was read, unless the job had its own.
 */
static bool check_stored_request(const struct job_input *input, const Sheaf__Row *row,
                                 struct error *error)
{
    const struct job_spec *spec = input->spec;
    bool gives_limit = job_spec_names(spec, "max_tokens") && !job_resume_filled(spec, "max_tokens");
    return !input->is_update || !gives_limit || !row->request_url ||
           error_set(error, ERROR_BAD_INPUT,
                     "%s is a request, so a new max_tokens needs its file: give --prompts",
                     row_place_of(row).text);
}

static bool next_row(struct job_input *input, const Sheaf__Row **row, struct error *error)
{
    if (input->reader) {
        return prompt_reader_next(input->reader, row, error);
    }

    bool is_at_end = input->row_count == input->stored->seal->row_count;
    sheaf__row__free_unpacked(input->row, NULL);
    input->row = is_at_end ? NULL : read_stored_row(input, input->row_count++, error);
    *row = input->row;
    return is_at_end || (input->row && check_stored_request(input, input->row, error));
}

static void note_row(struct job_input *input, const Sheaf__Row *row)
{
    Sheaf__Row seen = variant_row(row, input->header->points[0]);
    row_stats_add(&input->stats, input->header->seal, &seen);
}

bool job_input_next_row(struct job_input *input, const Sheaf__Row **row, struct error *error)
{
    bool ok = next_row(input, row, error);
    if (ok && *row && input->header) {
        note_row(input, *row);
    }
    return ok;
}

const Sheaf__Row *job_input_find_row(struct job_input *input, const char *id, size_t index,
                                     struct error *error)
{
    const Sheaf__Row *row = NULL;
    for (size_t at = 0; job_input_next_row(input, &row, error); at++) {
        if (!row && id) {
            error_set(error, ERROR_BAD_INPUT, "no row has the id \"%s\"", id);
        } else if (!row) {
            error_set(error, ERROR_BAD_INPUT, "there is no row %zu; the rows are 0 to %zu", index,
                      at - 1);
        }
        if (!row || (id ? strcmp(row->id, id) == 0 : at == index)) {
            return row;
        }
    }
    return NULL;
}

void job_input_note_update(const struct job_input *input, const struct intake *intake)
{
    char *summary = intake_describe_update(intake);
    if (input->is_update && !summary) {
        summary = memory_format("%s holds no job to update, so all is computed", input->spec->out);
    }
    if (summary) {
        input->listener->note(input->listener->context, summary);
    }
    free(summary);
}

bool job_input_seal_row(struct job_input *input, const Sheaf__Row *row, struct error *error)
{
    bool ok = job_input_seal(input, error);
    if (!ok || row->error) {
        return ok;
    }

    struct role_context context = role_context_of(input);
    context.seal = input->header->seal;
    struct row_models *models = row_models_create(&context, input->spec->prompts);
    if (!input->reader) {
        row_models_keep_locations(models);
    }

    char *fault = NULL;
    ok = row_models_add(models, row, &fault, error) &&
         (!fault || error_set(error, ERROR_BAD_SETTING, "%s", fault));
    free(fault);
    row_models_free(models);
    input->listener->progress_ended(input->listener->context);

    note_row(input, row);
    return ok;
}

void job_input_close(struct job_input *input)
{
    diagnosis_free(&input->diagnosis);
    row_stats_free(&input->stats);
    sheaf__row__free_unpacked(input->row, NULL);
    database_close(input->database);
    prompt_reader_close(input->reader);
    sheaf__job_header__free_unpacked(input->header, NULL);
    sheaf__job_header__free_unpacked(input->stored, NULL);
    job_spec_free(input->spec);
}
