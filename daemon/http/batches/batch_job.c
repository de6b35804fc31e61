#include "daemon/http/batches/batch_job.h"

#include "daemon/http/batches/record.h"
#include "daemon/service/local_requests.h"
#include "daemon/service/requests.h"
#include "daemon/service/status_json.h"

struct caller batch_job_owner(const struct http_site *site, const json_t *record)
{
    return caller_of_token(site->team, record_text(record, "owner"), false);
}

bool batch_job_ask(const struct http_site *site, const struct caller *caller, const json_t *record,
                   Sheaf__Request__Verb verb, struct error *error)
{
    Sheaf__Request request = SHEAF__REQUEST__INIT;
    request.has_verb = true;
    request.verb = verb;
    request.job_id = (char *)record_text(record_extras(record), "job");

    Sheaf__Reply *reply = local_request_ask(site->loop, caller, &request, error);
    bool ok = reply != NULL;
    sheaf__reply__free_unpacked(reply, NULL);
    return ok;
}

struct progress_call {
    struct loop_call call;
    json_t *records;
};

static bool has_open_job(const json_t *record)
{
    return record_is_open_batch(record) && record_text(record_extras(record), "job");
}

/* A request may have several results, and only reading them would tell which are whole. */
static void estimate_counts(json_t *counts, const json_t *status)
{
    int64_t requests = record_number(counts, "total");
    int64_t results = record_number(status, "total");
    if (results > 0) {
        int64_t done = record_number(status, "done") * requests / results;
        int64_t failed = record_number(status, "failed") * requests / results;
        json_object_set_new(counts, "completed", json_integer(done - failed));
        json_object_set_new(counts, "failed", json_integer(failed));
    }
}

static const struct queued_job *find_job(const struct queue *queue, const json_t *extras)
{
    struct hash id;
    return hash_parse(record_text(extras, "job"), &id) ? queue_get(queue, id) : NULL;
}

static void add_progress(const struct queue *queue, json_t *batch)
{
    json_t *extras = record_extras(batch);
    const struct queued_job *job = find_job(queue, extras);
    json_t *status =
        job ? status_json_of_job(queue, job) : json_pack("{ss sn}", "state", "removed", "cause");

    json_object_set(extras, "state", json_object_get(status, "state"));
    json_object_set(extras, "cause", json_object_get(status, "cause"));
    json_object_set(extras, "digest", json_object_get(status, "digest"));
    estimate_counts(json_object_get(batch, "request_counts"), status);
    json_decref(status);
}

static void add_all_progress(struct loop_call *call, const struct request_context *context)
{
    json_t *records = ((struct progress_call *)call)->records;
    for (size_t i = 0; i < json_array_size(records); i++) {
        if (has_open_job(json_array_get(records, i))) {
            add_progress(context->queue, json_array_get(records, i));
        }
    }
    loop_call_finish(call);
}

bool batch_job_add_progress(const struct http_site *site, json_t *records, struct error *error)
{
    for (size_t i = 0; i < json_array_size(records); i++) {
        if (has_open_job(json_array_get(records, i))) {
            struct progress_call progress = {.call.start = add_all_progress, .records = records};
            return loop_calls_make(site->loop, &progress.call, error);
        }
    }
    return true;
}

struct digest_call {
    struct loop_call call;
    const json_t *extras;
    bool is_same;
};

static void compare_digest(struct loop_call *call, const struct request_context *context)
{
    struct digest_call *self = (struct digest_call *)call;
    const struct queued_job *job = find_job(context->queue, self->extras);
    if (job) {
        struct hash digest = status_json_summary(context->queue, job).totals.digest;
        self->is_same = record_says(self->extras, "digest", hash_format(digest).digits);
    }
    loop_call_finish(call);
}

bool batch_job_remove_if_unchanged(const struct http_site *site, const struct caller *caller,
                                   const json_t *file, struct error *error)
{
    struct digest_call check = {.call.start = compare_digest, .extras = record_extras(file)};
    if (!loop_calls_make(site->loop, &check.call, error)) {
        return false;
    }

    /* The daemon refuses to remove a job that is running again. */
    return !check.is_same ||
           batch_job_ask(site, caller, file, SHEAF__REQUEST__VERB__VERB_REMOVE, error) ||
           error->code != ERROR_SYSTEM;
}
