#include "daemon/dispatch/idle_reasons.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/utf8.h"

enum {
    REASONS_SHOWN = 4
};

/* NULL unless a job has set it aside. */
static char *explain_setting_aside(const struct dispatcher *self, const struct worker *worker)
{
    for (size_t i = 0; i < self->jobs.count; i++) {
        const struct active_job *job = self->jobs.items[i];
        uint64_t left_ms =
            active_job_is_open(job) ? coordinator_set_aside_ms(job->coordinator, worker->slot) : 0;
        if (left_ms > 0) {
            return memory_format("it keeps crashing on job %s, and is set aside for %zu s", job->id,
                                 size_divide_up(left_ms, 1000));
        }
    }
    return NULL;
}

static char *explain_having_no_job(const struct dispatcher *self, const struct worker *worker)
{
    if (worker->refusal_count > 0) {
        const struct refusal *refusal = &worker->refusals[worker->refusal_count - 1];
        return memory_format("it cannot load job %s: %s", refusal->job->id,
                             refusal->reason.message);
    }

    const char *reason = "there is no job to run";
    for (size_t i = 0; i < self->jobs.count; i++) {
        const struct active_job *job = self->jobs.items[i];
        if (!active_job_is_open(job) || job->options.is_endless) {
            continue;
        }

        if (active_job_is_paused(job)) {
            return memory_format("job %s is paused", job->id);
        }
        if (!active_job_accepts_tags_of(job, worker)) {
            return memory_format("job %s needs the tags %s", job->id,
                                 job->options.worker_tags.text);
        }
        if (active_job_needs_more_memory(job, worker)) {
            return memory_format("job %s waits for a worker with more memory", job->id);
        }
        if (coordinator_awaits_another(job->coordinator, worker->slot)) {
            return memory_format("another worker tries job %s's last items", job->id);
        }
        reason = "every job has as many workers as items left";
    }
    return memory_copy_string(reason);
}

static char *explain_worker(const struct dispatcher *self, const struct worker *worker)
{
    const struct active_job *job = worker->target;
    if (!job) {
        return explain_having_no_job(self, worker);
    }
    if (job != worker->job || worker->phase != WORKER_READY) {
        return NULL;
    }

    if (job->options.is_endless) {
        return active_job_items_held(worker) == 0 ? memory_copy_string("it awaits direct requests")
                                                  : NULL;
    }
    if (active_job_is_paused(job)) {
        return memory_format("job %s is paused", job->id);
    }
    /* The items that it holds may themselves be waiting to be read from that disk. */
    if (job->is_stalled) {
        return memory_format("job %s waits for the coordinator's disk", job->id);
    }
    if (active_job_items_held(worker) == 0 && !coordinator_has_waiting_items(job->coordinator)) {
        return memory_format("job %s has no item left to hand out", job->id);
    }
    return NULL;
}

void idle_reasons_explain_worker(const struct dispatcher *dispatcher, struct worker *worker)
{
    char *set_aside = explain_setting_aside(dispatcher, worker);
    if (set_aside && !worker->is_set_aside) {
        log_write(LOG_LEVEL_WARNING, "worker %s: %s", worker->name, set_aside);
    }
    worker->is_set_aside = set_aside != NULL;

    free(worker->idle_reason);
    if (set_aside && !worker->target) {
        worker->idle_reason = set_aside;
    } else {
        worker->idle_reason = explain_worker(dispatcher, worker);
        free(set_aside);
    }
}

struct reason_group {
    const struct error *reason;
    const char *first_worker;
    size_t workers;
};

struct reason_groups {
    struct reason_group groups[REASONS_SHOWN];
    size_t count;
};

static void group_reason(struct reason_groups *list, const struct error *reason, const char *worker)
{
    size_t i = 0;
    while (i < list->count && strcmp(list->groups[i].reason->message, reason->message) != 0) {
        i++;
    }

    if (i < list->count) {
        list->groups[i].workers++;
    } else if (i < REASONS_SHOWN) {
        list->groups[list->count++] = (struct reason_group){reason, worker, 1};
    }
}

static void write_groups(const struct reason_groups *list, struct error *out)
{
    struct buffer text = {0};
    for (size_t i = 0; i < list->count; i++) {
        const struct reason_group *group = &list->groups[i];
        buffer_append_format(&text, "%s%s (worker %s", i > 0 ? "; " : "", group->reason->message,
                             group->first_worker);
        if (group->workers > 1) {
            buffer_append_format(&text, " and %zu more", group->workers - 1);
        }
        buffer_append_byte(&text, ')');
    }

    error_set(out, list->groups[0].reason->code, "%s", buffer_string(&text));
    out->message[utf8_valid_prefix(out->message, strlen(out->message))] = '\0';
    buffer_free(&text);
}

void idle_reasons_explain_job(const struct dispatcher *dispatcher, struct active_job *job)
{
    job->refusals.code = ERROR_NONE;

    struct reason_groups list = {0};
    for (size_t i = 0; i < dispatcher->shared.workers.count; i++) {
        const struct worker *worker = dispatcher->shared.workers.items[i];
        if (!active_job_accepts_tags_of(job, worker)) {
            continue;
        }

        const struct refusal *refusal = worker_find_refusal(worker, job);
        if (!refusal) {
            return;
        }
        group_reason(&list, &refusal->reason, worker->name);
    }

    if (list.count > 0) {
        write_groups(&list, &job->refusals);
    } else if (job->options.worker_tags.text[0] != '\0') {
        error_set(&job->refusals, ERROR_BAD_INPUT, "no worker has the tags %s",
                  job->options.worker_tags.text);
    }
}
