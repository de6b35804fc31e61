#include "daemon/service/admission.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "daemon/service/row_file.h"
#include "daemon/service/upload.h"
#include "job/models/row_models.h"
#include "job/plugin/sealed_plugin.h"
#include "job/plugin/spec_plugin.h"
#include "job/seal.h"
#include "job/spec_check.h"
#include "proto/framing.h"
#include "store/heal/heal.h"
#include "store/reader.h"

enum {
    /* A guess, since a worker knows its batch size only once it has loaded the job. */
    TYPICAL_BATCH = 128
};

struct candidate {
    const struct admission *admission;
    struct job_spec *spec;
    Sheaf__JobHeader *header;
    struct row_file rows;
    struct reader *updated; /* holds that job's header */
    bool was_healed;
    char *update_summary;
};

/* Takes the two keys out of `job`. The client's path only says which file of the folder it means.
 */
static bool take_plugin(const char *folder, json_t *job, struct job_spec *spec, struct error *error)
{
    const char *path = json_string_value(json_object_get(job, "plugin"));
    const char *sha256 = json_string_value(json_object_get(job, "plugin_sha256"));
    if (!path || !sha256) {
        return true;
    }

    Sheaf__SealedPlugin *entry = sealed_plugin_find(folder, path, sha256, error);
    bool ok = entry && spec_plugin_adopt(spec, entry, entry->name, error);
    sheaf__sealed_plugin__free_unpacked(entry, NULL);
    json_object_del(job, "plugin");
    json_object_del(job, "plugin_sha256");
    return ok;
}

static bool read_spec(const struct admission *admission, struct job_spec *spec, struct error *error)
{
    const char *text = admission->submission->job_json;
    json_t *job = json_parse(text, strlen(text), JSON_ALLOW_NUL, error);
    bool ok = job && take_plugin(admission->plugin_folder, job, spec, error);

    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (job, key, value) {
        ok = ok && job_spec_set(spec, key, value, NULL, error);
    }
    json_decref(job);
    return ok && job_spec_check(spec, error);
}

static struct role_context role_context_of(const struct candidate *candidate)
{
    return (struct role_context){
        .seal = candidate->header ? candidate->header->seal : NULL,
        .earlier = candidate->updated ? reader_header(candidate->updated)->seal : NULL,
        .is_update = true,
        .roots = candidate->admission->roots,
    };
}

static bool seal(struct candidate *candidate, struct error *error)
{
    const struct admission *admission = candidate->admission;
    if (admission->updated_folder &&
        !(candidate->updated = reader_open(admission->updated_folder, error))) {
        return false;
    }

    candidate->spec = job_spec_create();
    if (read_spec(admission, candidate->spec, error)) {
        struct role_context context = role_context_of(candidate);
        candidate->header = job_seal(candidate->spec, &context, error);
    }

    const char *column_types = admission->submission->column_types_json;
    if (candidate->header && column_types) {
        candidate->header->column_types_json = memory_copy_string(column_types);
    }
    const char *working_folder = admission->submission->working_folder;
    if (candidate->header && working_folder) {
        candidate->header->working_folder = memory_copy_string(working_folder);
    }
    return candidate->header != NULL;
}

static void candidate_free(struct candidate *candidate)
{
    reader_close(candidate->updated);
    row_file_close(&candidate->rows);
    sheaf__job_header__free_unpacked(candidate->header, NULL);
    job_spec_free(candidate->spec);
}

Sheaf__JobHeader *admission_check(const struct admission *admission, struct error *error)
{
    struct candidate candidate = {.admission = admission};
    Sheaf__JobHeader *header =
        seal(&candidate, error) ? framing_copy(&candidate.header->base) : NULL;
    candidate_free(&candidate);
    return header;
}

static bool next_row(struct candidate *candidate, const Sheaf__Row **row, struct error *error)
{
    if (atomic_load(candidate->admission->is_stopping)) {
        return error_set(error, ERROR_SYSTEM, "the daemon is stopping");
    }
    return row_file_read(&candidate->rows, row, error) ||
           error_prefix(error, "the upload is damaged; submit the job again");
}

/* A client of format version 1 does not say which parts of a template's prompt are data. */
static bool check_fields(const struct job_spec *spec, const Sheaf__Row *row, struct error *error)
{
    bool picks_fields =
        spec->template_text || (spec->prompt_field && strcmp(spec->prompt_field, "prompt") != 0);
    return !picks_fields || row->n_field_bounds > 0 || row->n_prompts > 0 ||
           error_set(error, ERROR_BAD_INPUT, "the client is older than the daemon; upgrade it");
}

/* A first pass, which finds the models that rows name: they count in the id. */
static bool scan_rows(struct candidate *candidate, struct error *error)
{
    const struct admission *admission = candidate->admission;
    struct role_context role_context = role_context_of(candidate);
    struct row_models *models =
        row_models_create(&role_context, admission->submission->prompt_file);

    const Sheaf__Row *row = NULL;
    bool ok = true;
    while (ok && (ok = next_row(candidate, &row, error)) && row) {
        char *fault = NULL;
        ok = row->error ||
             (check_fields(candidate->spec, row, error) &&
              row_models_add(models, row, &fault, error)) ||
             error_prefix(error, "%s", job_spec_source(candidate->spec));
        free(fault);
    }
    row_models_free(models);

    bool is_whole =
        candidate->rows.row_count > 0 &&
        strcmp(hash_format(candidate->rows.hash).digits, admission->submission->rows_hash) == 0;
    return ok && (is_whole ||
                  error_set(error, ERROR_SYSTEM, "the upload is damaged; submit the job again"));
}

static struct hash choose_id(struct candidate *candidate)
{
    Sheaf__Seal *seal = candidate->header->seal;
    free(seal->job_id);
    seal->job_id = NULL;

    /* The paths of the prompts and the results are left out, so they do not change the id. */
    Sheaf__JobHeader identity = *candidate->header;
    identity.job_json = NULL;
    identity.sheaf_version = NULL;
    identity.column_types_json = NULL;
    identity.working_folder = NULL;

    struct buffer packed = {0};
    framing_append(&packed, &identity.base);
    const char *tag = candidate->admission->submission->tag;
    struct hash id = hash_chain(candidate->rows.hash, packed.data, packed.size);
    id = hash_chain(id, tag, strlen(tag));
    buffer_free(&packed);

    /* No row shows this key, and a report reads it from the job. */
    const char *reference_field = candidate->spec->reference_field;
    if (reference_field) {
        id = hash_chain(id, reference_field, strlen(reference_field));
    }

    /* The jobs of the daemon's own user name no owner, here as in their entries. */
    const struct admission *admission = candidate->admission;
    if (strcmp(admission->caller->name, admission->state->user) != 0) {
        id = caller_own_hash(admission->caller, id);
    }

    seal->job_id = memory_copy_string(hash_format(id).digits);
    return id;
}

static struct intake_options options_for(const struct candidate *candidate)
{
    return (struct intake_options){
        .source = job_spec_source(candidate->spec),
        .prompt_file = candidate->admission->submission->prompt_file,
        .roots = candidate->admission->roots,
        .order.slot_count = candidate->admission->worker_count * TYPICAL_BATCH,
    };
}

static bool give_row(void *candidate, const Sheaf__Row **row, struct error *error)
{
    return next_row(candidate, row, error);
}

static bool heal(struct candidate *candidate, const char *folder, struct error *error)
{
    struct intake_options options = options_for(candidate);
    row_file_rewind(&candidate->rows);
    return heal_if_damaged(folder, (struct row_source){give_row, candidate}, &options,
                           &candidate->was_healed, error);
}

static bool fill_store(struct candidate *candidate, const char *folder, struct error *error)
{
    struct intake_options options = options_for(candidate);
    options.updated_folder = candidate->admission->updated_folder;
    struct store *store = store_open(folder, error);
    struct intake *intake = store ? intake_begin(store, candidate->header, &options, error) : NULL;

    row_file_rewind(&candidate->rows);
    const Sheaf__Row *row = NULL;
    bool ok = intake != NULL;
    while (ok && (ok = next_row(candidate, &row, error)) && row) {
        ok = intake_add(intake, row, error);
    }
    ok = ok && intake_seal(intake, error);
    candidate->update_summary = ok ? intake_describe_update(intake) : NULL;

    intake_free(intake);
    store_close(store);
    return ok;
}

static struct queue_entry first_entry(const struct admission *admission)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);

    struct queue_entry entry = *admission->entry;
    entry.submitted_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    snprintf(entry.tag, sizeof entry.tag, "%s", admission->submission->tag);
    hash_parse(admission->submission->token, &entry.token);
    return entry;
}

/* A damaged entry has lost its job's owner, and only the owner's submission leads to this id. */
static bool restore_entry(struct candidate *candidate, const char *folder,
                          const struct queue_entry *entry, struct error *error)
{
    const struct state *state = candidate->admission->state;
    struct queue_entry found;
    struct error ignored;
    if (queue_entry_read(state, folder, &found, &ignored) &&
        caller_may_access(candidate->admission->caller, found.owner)) {
        return true;
    }
    candidate->was_healed = true;
    return queue_entry_write(state, folder, entry, error);
}

static bool make_job(struct candidate *candidate, struct hash id, struct error *error)
{
    const struct admission *admission = candidate->admission;
    const struct state *state = admission->state;
    char *existing = state_job_folder(state, id);
    char *folder = memory_format("%s/%s", state->scratch, hash_format(admission->upload).digits);

    struct queue_entry entry = first_entry(admission);
    bool ok =
        file_exists(existing)
            ? heal(candidate, existing, error) && restore_entry(candidate, existing, &entry, error)
            : (file_remove_tree(folder, error) && fill_store(candidate, folder, error) &&
               queue_entry_write(state, folder, &entry, error) &&
               state_add_job(state, folder, id, error));

    struct error ignored;
    file_remove_tree(folder, &ignored);
    free(folder);
    free(existing);
    return ok;
}

bool admission_admit(const struct admission *admission, struct admitted *out, struct error *error)
{
    char *path = upload_path(admission->state, admission->upload);
    struct candidate candidate = {.admission = admission, .rows.stream = fopen(path, "rbe")};

    bool ok = (candidate.rows.stream || error_set_errno(error, "reading %s", path)) &&
              seal(&candidate, error) && scan_rows(&candidate, error);
    if (ok) {
        out->id = choose_id(&candidate);
        ok = make_job(&candidate, out->id, error);
    }
    if (ok || !atomic_load(admission->is_stopping)) {
        unlink(path);
    }

    out->was_healed = candidate.was_healed;
    out->update_summary = candidate.update_summary;
    out->header = ok ? framing_copy(&candidate.header->base) : NULL;
    candidate_free(&candidate);
    free(path);
    return ok;
}
