#include "daemon/service/status_json.h"

#include <string.h>
#include <time.h>

#include "base/memory.h"
#include "base/utf8.h"

static const char *state_at_rest(const struct queued_job *job)
{
    if (job->is_complete) {
        return "complete";
    }
    if (job->entry.is_cancelled) {
        return "cancelled";
    }
    if (job->has_failed) {
        return "failed";
    }
    return job->cause.code == ERROR_NONE ? "waiting" : "paused";
}

static const char *state_of(const struct queued_job *job, const struct job_report *report)
{
    if (!job->is_served) {
        return state_at_rest(job);
    }
    if (job->entry.is_cancelled) {
        return "stopping";
    }

    /* A job that was withdrawn and is not cancelled is about to be served again. */
    bool returns = report->state == JOB_STOPPING || report->state == JOB_WITHDRAWN;
    return job_state_name(returns ? JOB_WAITING : report->state);
}

/* Null for none. A message may have been cut inside a character. */
static json_t *text_json(const char *text)
{
    return text[0] ? json_stringn(text, utf8_valid_prefix(text, strlen(text))) : json_null();
}

static json_t *time_json(int64_t since_1970_ms)
{
    time_t seconds = since_1970_ms / 1000;
    struct tm parts;
    char text[sizeof "2026-01-31T09:30:00Z"];
    bool fits = gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%FT%TZ", &parts) > 0;
    return fits ? json_string(text) : json_null();
}

static json_t *tags_json(const struct worker_tags *tags)
{
    struct worker_tags copy = *tags;
    json_t *array = json_array();
    char *rest = NULL;
    for (char *tag = strtok_r(copy.text, ",", &rest); tag; tag = strtok_r(NULL, ",", &rest)) {
        json_array_append_new(array, json_string(tag));
    }
    return array;
}

static json_t *totals_json(struct totals totals)
{
    return json_pack("{sI sI sI sI sI sI ss}", "total", (json_int_t)totals.total, "done",
                     (json_int_t)totals.done, "failed", (json_int_t)totals.failed, "cut",
                     (json_int_t)totals.cut, "prompt_tokens", (json_int_t)totals.prompt_tokens,
                     "completion_tokens", (json_int_t)totals.completion_tokens, "digest",
                     hash_format(totals.digest).digits);
}

static struct job_report report_on(const struct queue *queue, const struct queued_job *job)
{
    struct job_report report = {.totals = job->totals, .cause = job->cause};
    if (job->is_served) {
        dispatcher_find_job(queue->dispatcher, hash_format(job->id).digits, &report);
    }
    return report;
}

static json_t *job_json(const struct queued_job *job, const struct job_report *report)
{
    const json_t *models = json_object_get(json_object_get(job->header, "seal"), "models");

    json_t *object =
        json_pack("{ss ss so si so so sO?}", "id", hash_format(job->id).digits, "state",
                  state_of(job, report), "cause", text_json(report->cause.message), "priority",
                  job->entry.priority, "tag", text_json(job->entry.tag), "submitted",
                  time_json(job->entry.submitted_ms), "model",
                  json_object_get(json_array_get(models, 0), "name"));
    json_object_set_new(object, "owner", json_string(job->entry.owner));
    json_object_set_new(object, "shared_priority", json_integer(job->entry.shared_priority));
    json_object_set_new(object, "worker_tags", tags_json(&job->entry.worker_tags));
    json_object_update_new(object, totals_json(report->totals));
    json_object_set_new(object, "workers", json_integer((json_int_t)report->worker_count));
    json_object_set_new(object, "results_per_second", json_real(report->results_per_second));
    json_object_set_new(object, "tokens_per_second", json_real(report->tokens_per_second));
    return object;
}

static json_t *worker_json(struct worker_report worker)
{
    json_t *object =
        json_pack("{ss ss ss ss so so}", "name", worker.name, "host", worker.host, "backend",
                  worker.backend, "state", worker_activity_name(worker.activity), "job",
                  text_json(worker.job_id), "idle_reason", text_json(worker.idle_reason));
    json_object_set_new(object, "version", text_json(worker.version));
    json_object_set_new(object, "memory_bytes", json_integer((json_int_t)worker.memory_bytes));
    json_object_set_new(object, "tags", tags_json(worker.tags));
    json_object_set_new(object, "items_held", json_integer((json_int_t)worker.items_held));
    json_object_set_new(object, "results", json_integer((json_int_t)worker.results));
    json_object_set_new(object, "results_per_second", json_real(worker.results_per_second));
    json_object_set_new(object, "tokens_per_second", json_real(worker.tokens_per_second));
    json_object_set_new(object, "silent_seconds", json_real((double)worker.silent_ms / 1e3));
    return object;
}

/* Others learn of a worker that it is busy, and what it does only while the job is theirs. */
static void hide_others_work(const struct queue *queue, const struct caller *caller,
                             const char *job_id, json_t *worker)
{
    static const char *const of_any_job[] = {"idle_reason", "results"};
    static const char *const of_its_job[] = {"job", "items_held", "results_per_second",
                                             "tokens_per_second"};
    for (size_t i = 0; i < ARRAY_LENGTH(of_any_job); i++) {
        json_object_set_new(worker, of_any_job[i], json_null());
    }

    struct hash id;
    const struct queued_job *job = hash_parse(job_id, &id) ? queue_get(queue, id) : NULL;
    bool is_own = job && caller_may_access(caller, job->entry.owner);
    for (size_t i = 0; !is_own && i < ARRAY_LENGTH(of_its_job); i++) {
        json_object_set_new(worker, of_its_job[i], json_null());
    }
}

struct job_status status_json_summary(const struct queue *queue, const struct queued_job *job)
{
    struct job_report report = report_on(queue, job);
    return (struct job_status){state_of(job, &report), report.totals};
}

json_t *status_json_of_queue(const struct queue *queue, const struct caller *caller)
{
    json_t *jobs = json_array();
    for (size_t i = 0; i < queue->count; i++) {
        if (caller_may_access(caller, queue->jobs[i]->entry.owner)) {
            struct job_report report = report_on(queue, queue->jobs[i]);
            json_array_append_new(jobs, job_json(queue->jobs[i], &report));
        }
    }

    json_t *workers = json_array();
    for (size_t i = 0; i < dispatcher_worker_count(queue->dispatcher); i++) {
        struct worker_report report = dispatcher_worker_at(queue->dispatcher, i);
        json_t *worker = worker_json(report);
        if (!caller->is_admin) {
            hide_others_work(queue, caller, report.job_id, worker);
        }
        json_array_append_new(workers, worker);
    }
    return json_pack("{so so}", "jobs", jobs, "workers", workers);
}

json_t *status_json_of_job(const struct queue *queue, const struct queued_job *job)
{
    struct job_report report = report_on(queue, job);
    json_t *object = job_json(job, &report);

    json_t *header = job->header ? json_copy(job->header) : json_null();
    json_object_set_new(header, "totals", totals_json(report.totals));
    json_object_set_new(object, "header", header);
    return object;
}
