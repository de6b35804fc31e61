#include "cluster/client/job_upload.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "cluster/job_input.h"
#include "daemon/service/row_file.h"
#include "job/path.h"
#include "job/prompts/files/dataset_address.h"
#include "model/files/origin.h"
#include "proto/framing.h"

enum {
    CHUNK_BYTES = 512 << 10,
    START_OVER_MS = 100,
};

struct upload {
    struct client *client;
    Sheaf__Submission submission;
    struct row_file rows;
    struct hash_text rows_hash;
    struct hash_text token;
};

static char *make_absolute(const char *path)
{
    char *working_folder = getcwd(NULL, 0);
    char *absolute = path_resolve(path, working_folder);
    free(working_folder);
    return absolute;
}

/* The model's path is made absolute, since the daemon has another working folder. A sweep's are
 * so already. */
static void settle_model(json_t *job, const char *name)
{
    bool is_hub_name = hub_is_name(name) && !origin_is_local(name);
    char *location = is_hub_name ? memory_copy_string(name) : make_absolute(name);
    char *model = path_settle_model(location);
    json_object_set_new(job, "model", json_string(model));
    free(model);
    free(location);
}

static char *describe_job(const struct job_spec *spec)
{
    json_t *job = json_copy(spec->keys);
    json_object_update(job, spec->settings);
    if (spec->model) {
        settle_model(job, spec->model);
    }
    if (spec->sealed_plugin) {
        json_object_set_new(job, "plugin_sha256", json_string(spec->sealed_plugin->sha256));
    }

    char *text = json_to_text(job);
    json_decref(job);
    return text;
}

/* tmpfile() would ignore TMPDIR, and /tmp may be too small for the rows. */
static FILE *open_temporary(struct error *error)
{
    const char *folder = getenv("TMPDIR");
    char *path = memory_format("%s/sheaf-rows-XXXXXX", folder && folder[0] ? folder : "/tmp");
    int descriptor = mkstemp(path);
    FILE *stream = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+b") : NULL;
    if (!stream) {
        error_set_errno(error, "making %s", path);
    }
    free(path);
    return stream;
}

static bool gather_rows(struct upload *upload, struct prompt_reader *reader, struct error *error)
{
    upload->rows.stream = open_temporary(error);
    const Sheaf__Row *row = NULL;
    bool ok = upload->rows.stream != NULL;
    while (ok && (ok = prompt_reader_next(reader, &row, error)) && row) {
        ok = row_file_write(&upload->rows, row, error);
    }

    upload->rows_hash = hash_format(upload->rows.hash);
    upload->submission.column_types_json = prompt_reader_column_types(reader);
    upload->submission.has_rows_bytes = true;
    upload->submission.rows_bytes = upload->rows.size_bytes;
    return ok && (fflush(upload->rows.stream) == 0 ||
                  error_set_errno(error, "writing the rows to a temporary file"));
}

static const Sheaf__Reply *ask(struct upload *upload, Sheaf__Request request, struct error *error)
{
    request.submission = &upload->submission;
    return client_ask(upload->client, request, error);
}

/* Only the daemon, which opens the model, can tell whether it is tuned for chat. */
static bool check_job(struct upload *upload, struct prompt_reader *reader, struct error *error)
{
    const Sheaf__Reply *reply =
        ask(upload, client_request(SHEAF__REQUEST__VERB__VERB_CHECK, NULL), error);
    if (reply && reply->header && reply->header->seal) {
        job_input_tell_reader(reader, reply->header->seal);
    }
    return reply != NULL;
}

/* Each reply says how much the daemon has, be it from this command or an earlier one. */
static bool send_rows(struct upload *upload, struct error *error)
{
    Sheaf__Request request = client_request(SHEAF__REQUEST__VERB__VERB_UPLOAD, NULL);
    request.has_offset = request.has_bytes = true;
    request.bytes.data = memory_allocate(CHUNK_BYTES, 1);

    const Sheaf__Reply *reply = ask(upload, request, error);
    while (reply && reply->offset < upload->rows.size_bytes) {
        request.offset = reply->offset;
        request.bytes.len = size_min(CHUNK_BYTES, upload->rows.size_bytes - request.offset);
        bool is_read = file_read_at(fileno(upload->rows.stream), "a temporary file", request.offset,
                                    request.bytes.len, request.bytes.data, error);
        reply = is_read ? ask(upload, request, error) : NULL;
    }

    free(request.bytes.data);
    return reply != NULL;
}

static bool submit_job(struct upload *upload, Sheaf__Request submit, struct submit_reply *out,
                       struct error *error)
{
    for (;;) {
        const Sheaf__Reply *reply = send_rows(upload, error) ? ask(upload, submit, error) : NULL;
        if (!reply) {
            return false;
        }

        struct hash id;
        if (reply->job_id && hash_parse(reply->job_id, &id)) {
            *out = (struct submit_reply){.job_id = hash_format(id), .was_known = reply->was_known};
            if (reply->update_summary) {
                out->update_summary = memory_copy_string(reply->update_summary);
            }
            if (reply->header && reply->header->seal) {
                out->header = framing_copy(&reply->header->base);
            }
            return true;
        }

        /* The daemon has lost the rows, as to another command that sent the same job. */
        clock_sleep_ms(START_OVER_MS);
    }
}

bool job_upload(struct client *client, const struct job_spec *spec, struct prompt_reader *reader,
                const struct submit_options *options, struct submit_reply *out, struct error *error)
{
    struct hash random;
    if (getentropy(&random, sizeof random) != 0) {
        return error_set_errno(error, "choosing a random number");
    }

    struct upload upload = {
        .client = client,
        .submission = SHEAF__SUBMISSION__INIT,
        .rows_hash = hash_format(random), /* until the rows are read */
        .token = hash_format(random),
    };
    upload.submission.job_json = describe_job(spec);
    bool has_path = spec->prompts && !dataset_address_is(spec->prompts);
    upload.submission.prompt_file = make_absolute(has_path ? spec->prompts : "-");
    upload.submission.working_folder = path_working_folder();
    upload.submission.rows_hash = upload.rows_hash.digits;
    upload.submission.token = upload.token.digits;
    upload.submission.tag = (char *)options->tag;
    upload.submission.updated_job_id = (char *)options->updated_job_id;

    bool ok = check_job(&upload, reader, error) && gather_rows(&upload, reader, error) &&
              submit_job(&upload, options->request, out, error);

    row_file_close(&upload.rows);
    free(upload.submission.working_folder);
    free(upload.submission.prompt_file);
    free(upload.submission.job_json);
    free(upload.submission.column_types_json);
    return ok;
}
