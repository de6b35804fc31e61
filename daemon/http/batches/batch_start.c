#include "daemon/http/batches/batch_start.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/size_text.h"
#include "base/utf8.h"
#include "daemon/http/batches/batch_check.h"
#include "daemon/http/batches/batch_job.h"
#include "daemon/http/batches/batch_record.h"
#include "daemon/http/batches/record.h"
#include "daemon/service/local_requests.h"
#include "daemon/service/row_file.h"
#include "daemon/service/upload.h"
#include "job/prompts/prompts.h"

enum {
    /* Rows can be far larger than their file, if it is compressed or has lists of prompts. */
    ROWS_PER_FILE_LIMIT = 2,
    ROOM_CHECK_BYTES = 16 << 20,
};

struct start {
    const struct http_site *site;
    const json_t *batch;
    const atomic_bool *is_stopping;

    char *input_path;
    char *rows_path;
    struct row_file rows;
    uint64_t room_bytes; /* that the owner has for them */
    struct batch_check check;
    char *job_id;
};

static bool name_input(struct job_spec *spec, const char *path, struct error *error)
{
    json_t *prompts = json_string_nocheck(path);
    json_t *format = json_string("jsonl");
    bool ok = job_spec_set(spec, "prompts", prompts, NULL, error) &&
              job_spec_set(spec, "prompts_format", format, NULL, error);
    json_decref(format);
    json_decref(prompts);
    return ok;
}

static bool keep_row(struct start *start, const Sheaf__Row *row, struct error *error)
{
    const struct http_site *site = start->site;
    uint64_t before = start->rows.size_bytes;
    if (!row_file_write(&start->rows, row, error)) {
        return false;
    }

    uint64_t size_bytes = start->rows.size_bytes;
    size_t most = ROWS_PER_FILE_LIMIT * site->limits.file_bytes;
    if (size_bytes > most) {
        return error_set(error, ERROR_BAD_INPUT, "the requests take more than %s once unpacked",
                         size_text_format(most).text);
    }
    if (size_bytes > start->room_bytes) {
        return error_set(error, ERROR_BAD_INPUT,
                         "once unpacked, the requests do not fit in the %s that an owner's files "
                         "and batches may take; delete some files",
                         size_text_format(site->limits.owner_bytes).text);
    }

    /* The job's store will take about as much again. */
    return size_bytes / ROOM_CHECK_BYTES == before / ROOM_CHECK_BYTES ||
           file_check_room(site->state->folder, size_bytes + site->limits.reserved_bytes, error);
}

static bool read_rows(struct start *start, struct prompt_reader *reader, struct error *error)
{
    while (!atomic_load(start->is_stopping)) {
        const Sheaf__Row *row = NULL;
        if (!prompt_reader_next(reader, &row, error)) {
            return false;
        }
        if (!row || !batch_check_row(&start->check, row)) {
            return fflush(start->rows.stream) == 0 ||
                   error_set_errno(error, "writing %s", start->rows_path);
        }
        if (!keep_row(start, row, error)) {
            return false;
        }
    }
    return error_set(error, ERROR_SYSTEM, "the daemon is stopping");
}

/* The batch was given room for its file, and keeps that whatever the owner has stored since. */
static bool find_room(struct start *start, struct error *error)
{
    const struct http_site *site = start->site;
    struct catalog_usage usage;
    if (!catalog_usage(site->catalog, record_text(start->batch, "owner"), &usage, error)) {
        return false;
    }

    uint64_t given = (uint64_t)record_number(record_extras(start->batch), "job_bytes");
    uint64_t unused = site->limits.owner_bytes - size_min(usage.bytes, site->limits.owner_bytes);
    start->room_bytes = ROWS_PER_FILE_LIMIT * given + unused;
    return true;
}

static bool read_input(struct start *start, struct error *error)
{
    start->rows.stream = fopen(start->rows_path, "wbe");
    if (!start->rows.stream) {
        return error_set_errno(error, "writing %s", start->rows_path);
    }

    /* A row does not depend on the model, which only the rows can tell. */
    struct job_spec *spec = job_spec_create();
    struct prompt_reader *reader =
        name_input(spec, start->input_path, error) ? prompt_reader_open(spec, NULL, error) : NULL;
    bool ok = reader && read_rows(start, reader, error) &&
              (start->check.model || json_array_size(start->check.errors) > 0 ||
               error_set(error, ERROR_BAD_INPUT, "no request both is valid and names a model"));

    prompt_reader_close(reader);
    job_spec_free(spec);
    return ok;
}

static char *describe_job(const struct start *start)
{
    struct job_spec *spec = served_model_spec(start->check.model);
    json_t *job = json_pack("{ss ss}", "prompts", record_text(start->batch, "input_file_id"),
                            "prompts_format", "jsonl");
    json_object_update(job, spec->keys);
    json_object_update(job, spec->settings);

    char *text = json_to_text(job);
    json_decref(job);
    job_spec_free(spec);
    return text;
}

/* The id makes it a job of its own, and the rest is for people. */
static char *make_tag(const json_t *batch)
{
    const json_t *metadata = json_object_get(batch, "metadata");
    const char *name = record_text(metadata, "name");
    name = name ? name : record_text(metadata, "description");

    char *tag =
        memory_format("%s%s%s", record_text(batch, "id"), name ? " " : "", name ? name : "");
    tag[utf8_valid_prefix(tag, strnlen(tag, STATE_TAG_BYTES))] = '\0';
    return tag;
}

/* The rows are on this disk already, so they become an upload without being sent. */
static bool move_rows(const struct start *start, const struct caller *owner,
                      const Sheaf__Submission *submission, struct error *error)
{
    struct hash name;
    if (!upload_name(owner, submission, &name, error)) {
        return false;
    }

    char *path = upload_path(start->site->state, name);
    bool ok = rename(start->rows_path, path) == 0 || error_set_errno(error, "making %s", path);
    free(path);
    return ok;
}

static bool submit(struct start *start, struct error *error)
{
    struct hash_text rows_hash = hash_format(start->rows.hash);
    Sheaf__Submission submission = SHEAF__SUBMISSION__INIT;
    submission.job_json = describe_job(start);
    submission.rows_hash = rows_hash.digits;
    submission.has_rows_bytes = true;
    submission.rows_bytes = start->rows.size_bytes;
    submission.tag = make_tag(start->batch);
    submission.token = (char *)record_text(start->batch, "id") + strlen(BATCH_ID_PREFIX);
    submission.prompt_file = "/"; /* no row names a model's path */

    Sheaf__Request request = SHEAF__REQUEST__INIT;
    request.has_verb = true;
    request.verb = SHEAF__REQUEST__VERB__VERB_SUBMIT;
    request.submission = &submission;

    struct caller owner = batch_job_owner(start->site, start->batch);
    Sheaf__Reply *reply = move_rows(start, &owner, &submission, error)
                              ? local_request_ask(start->site->loop, &owner, &request, error)
                              : NULL;
    if (reply && reply->job_id) {
        start->job_id = memory_copy_string(reply->job_id);
    } else if (reply) {
        error_set(error, ERROR_SYSTEM, "the daemon did not take the rows");
    }

    sheaf__reply__free_unpacked(reply, NULL);
    free(submission.tag);
    free(submission.job_json);
    return start->job_id != NULL;
}

/* The client knows its input by another name than the daemon's path. */
static void blame_input(struct start *start, const char *message)
{
    const char *path = strstr(message, start->input_path);
    char *text = path ? memory_format("%.*s%s%s", (int)(path - message), message,
                                      record_text(start->batch, "input_file_id"),
                                      path + strlen(start->input_path))
                      : memory_copy_string(message);
    batch_record_add_error(start->check.errors, "invalid_file", 0, text);
    free(text);
}

static json_t *describe_start(const struct start *start)
{
    return json_pack("{ss s{sI} s{ss ss sI}}", "model", start->check.model->name, "request_counts",
                     "total", (json_int_t)start->check.request_count, "sheaf", "job", start->job_id,
                     "model_hash", start->check.model->hash.digits, "job_bytes",
                     (json_int_t)start->rows.size_bytes);
}

static bool record_outcome(const struct start *start, struct error *error)
{
    struct catalog *catalog = start->site->catalog;
    const char *id = record_text(start->batch, "id");
    json_t *changes =
        start->job_id ? describe_start(start) : batch_record_failure(start->check.errors);

    bool ok =
        catalog_begin(catalog, error) &&
        batch_record_update(catalog, id, start->job_id ? "in_progress" : "failed", changes, error);
    json_decref(changes);
    if (!catalog_end(catalog, ok, error)) {
        return false;
    }
    catalog_remove_content(catalog, id);
    return true;
}

/* A batch that the host keeps from starting is given up once nobody wants it any longer. */
static bool conclude_failure(struct start *start, const struct error *cause)
{
    if (cause->code != ERROR_SYSTEM) {
        blame_input(start, cause->message);
        return true;
    }

    bool is_wanted =
        !record_has_expired(start->batch) && !record_says(start->batch, "status", "cancelling");
    if (is_wanted || atomic_load(start->is_stopping)) {
        return false;
    }
    batch_record_add_error(start->check.errors, "server_error", 0,
                           "the daemon could not start the batch; its log has the cause");
    return true;
}

bool batch_start(const struct http_site *site, const json_t *batch, const atomic_bool *is_stopping,
                 struct error *error)
{
    const char *id = record_text(batch, "id");
    struct start start = {
        .site = site,
        .batch = batch,
        .is_stopping = is_stopping,
        .input_path = catalog_content_path(site->catalog, id),
        .rows_path = memory_format("%s/%s", site->state->scratch, id),
        .check = {site->models, record_text(batch, "endpoint"), .errors = json_array()},
    };

    bool is_read = find_room(&start, error) && read_input(&start, error);
    batch_check_free(&start.check);

    bool is_decided = is_read && (json_array_size(start.check.errors) > 0 || submit(&start, error));
    bool ok = (is_decided || conclude_failure(&start, error)) && record_outcome(&start, error);

    row_file_close(&start.rows);
    unlink(start.rows_path);
    json_decref(start.check.errors);
    free(start.job_id);
    free(start.rows_path);
    free(start.input_path);
    return ok;
}
