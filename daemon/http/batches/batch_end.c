#include "daemon/http/batches/batch_end.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "daemon/http/batches/batch_output.h"
#include "daemon/http/batches/batch_record.h"
#include "daemon/http/batches/record.h"
#include "daemon/http/batches/stored_file.h"

struct ending {
    const char *status;
    const char *code; /* for the requests that have no answer */
    const char *message;
};

static const struct ending completion = {"completed", "server_error", "the request has no result"};
static const struct ending failure = {"failed", "batch_failed",
                                      "the batch failed before this request was answered"};
static const struct ending cancellation = {
    "cancelled", "batch_cancelled", "the batch was cancelled before this request was answered"};
static const struct ending expiry = {
    "expired", "batch_expired", "the completion window ended before this request was answered"};

/* NULL while the job goes on, and for one that was removed. */
static const struct ending *ending_of(const json_t *batch)
{
    const json_t *job = record_extras(batch);
    if (record_says(job, "state", "complete")) {
        return &completion;
    }
    if (record_says(job, "state", "failed")) {
        return &failure;
    }
    if (!record_says(job, "state", "cancelled")) {
        return NULL;
    }
    return record_has_expired(batch) && !record_says(batch, "status", "cancelling") ? &expiry
                                                                                    : &cancellation;
}

bool batch_end_is_due(const json_t *batch)
{
    return ending_of(batch) || record_says(record_extras(batch), "state", "removed");
}

static json_t *describe_failure(const char *code, const char *message)
{
    json_t *errors = json_array();
    batch_record_add_error(errors, code, 0, message);
    json_t *changes = batch_record_failure(errors);
    json_decref(errors);
    return changes;
}

/* Takes over the changes. `files` is an array of records, or NULL. */
static bool commit(struct catalog *catalog, const json_t *batch, const char *status,
                   json_t *changes, const json_t *files, struct error *error)
{
    bool ok = catalog_begin(catalog, error) &&
              batch_record_update(catalog, record_text(batch, "id"), status, changes, error);
    for (size_t i = 0; ok && i < json_array_size(files); i++) {
        ok = catalog_put(catalog, json_array_get(files, i), error);
    }
    json_decref(changes);
    return catalog_end(catalog, ok, error);
}

static json_t *describe_results(const json_t *batch, const struct ending *ending,
                                const struct batch_tally *tally)
{
    const char *cause = record_text(record_extras(batch), "cause");
    json_t *changes = ending == &failure
                          ? describe_failure("job_failed", cause ? cause : "the job failed")
                          : json_object();

    json_int_t input = (json_int_t)tally->prompt_tokens;
    json_int_t output = (json_int_t)tally->completion_tokens;
    json_object_set_new(changes, "usage",
                        json_pack("{sI sI sI s{si} s{sI}}", "input_tokens", input, "output_tokens",
                                  output, "total_tokens", input + output, "input_tokens_details",
                                  "cached_tokens", 0, "output_tokens_details", "reasoning_tokens",
                                  (json_int_t)tally->reasoning_tokens));
    json_object_set_new(changes, "request_counts",
                        json_pack("{sI sI}", "completed", (json_int_t)tally->completed, "failed",
                                  (json_int_t)tally->failed));
    return changes;
}

/* One of a batch's two files. */
struct result_file {
    const char *key; /* of its id, in the batch */
    const char *suffix;
    char *id;
    char *path;
    uint64_t size_bytes;
};

static json_t *describe_file(const json_t *batch, const struct result_file *file, bool holds_job)
{
    char *filename = memory_format("%s_%s.jsonl", record_text(batch, "id"), file->suffix);
    json_t *record = stored_file_record(&(struct stored_file){
        .id = file->id,
        .owner = record_text(batch, "owner"),
        .filename = filename,
        .purpose = "batch_output",
        .size_bytes = file->size_bytes,
        .lifetime_seconds =
            record_number(json_object_get(batch, "output_expires_after"), "seconds"),
    });
    free(filename);

    const json_t *extras = record_extras(batch);
    if (holds_job) {
        json_object_set_new(record, "sheaf",
                            json_pack("{ss ss sI}", "job", record_text(extras, "job"), "digest",
                                      record_text(extras, "digest"), "job_bytes",
                                      (json_int_t)record_number(extras, "job_bytes")));
    }
    return record;
}

static bool write_files(const struct http_site *site, const json_t *batch,
                        const struct ending *ending, struct result_file files[2],
                        struct batch_tally *tally, struct error *error)
{
    struct hash job_id = {0};
    hash_parse(record_text(record_extras(batch), "job"), &job_id);
    char *folder = state_job_folder(site->state, job_id);
    struct batch_output output = {
        .job_folder = folder,
        .model = record_text(batch, "model"),
        .created = (uint64_t)record_number(batch, "in_progress_at"),
        .request_count = (uint64_t)record_number(json_object_get(batch, "request_counts"), "total"),
        .code = ending->code,
        .message = ending->message,
        .output_path = files[0].path,
        .error_path = files[1].path,
    };

    bool ok =
        batch_output_write(&output, tally, error) && catalog_flush_contents(site->catalog, error);
    files[0].size_bytes = tally->output_bytes;
    files[1].size_bytes = tally->error_bytes;
    free(folder);
    return ok;
}

static bool publish(const struct http_site *site, const json_t *batch, const struct ending *ending,
                    struct error *error)
{
    struct result_file files[] = {{"output_file_id", .suffix = "output"},
                                  {"error_file_id", .suffix = "error"}};
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        files[i].id = catalog_new_id(site->catalog, "file-");
        files[i].path = catalog_content_path(site->catalog, files[i].id);
    }

    struct batch_tally tally;
    bool ok = write_files(site, batch, ending, files, &tally, error);
    if (ok) {
        json_t *changes = describe_results(batch, ending, &tally);
        json_t *records = json_array();
        for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
            if (files[i].size_bytes > 0) {
                bool is_first = json_array_size(records) == 0;
                json_array_append_new(records, describe_file(batch, &files[i], is_first));
                json_object_set_new(changes, files[i].key, json_string(files[i].id));
            }
        }
        ok = commit(site->catalog, batch, ending->status, changes, records, error);
        json_decref(records);
    }

    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        if (!ok || files[i].size_bytes == 0) {
            catalog_remove_content(site->catalog, files[i].id);
        }
        free(files[i].path);
        free(files[i].id);
    }
    return ok;
}

bool batch_end(const struct http_site *site, const json_t *batch, struct error *error)
{
    struct catalog *catalog = site->catalog;
    const struct ending *ending = ending_of(batch);
    if (!ending) {
        json_t *changes = describe_failure("job_removed", "the batch's job was removed");
        return commit(catalog, batch, "failed", changes, NULL, error);
    }

    if (commit(catalog, batch, "finalizing", json_object(), NULL, error) &&
        publish(site, batch, ending, error)) {
        return true;
    }
    if (error->code == ERROR_SYSTEM) {
        return false;
    }

    log_write(LOG_LEVEL_ERROR, "%s: %s", record_text(batch, "id"), error->message);
    json_t *changes = describe_failure(
        "server_error", "the job's results cannot be read; the daemon's log has the cause");
    return commit(catalog, batch, "failed", changes, NULL, error);
}
