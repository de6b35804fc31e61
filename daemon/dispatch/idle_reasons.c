#include "daemon/dispatch/idle_reasons.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "daemon/dispatch/active_job.h"

enum {
    REASONS_SHOWN = 4
};

/* NULL unless a job has set it aside. */
static char *explain_setting_aside(const struct dispatcher *self, const struct worker *worker)
{
    for (size_t i = 0; i < self->jobs.count; i++) {
        const struct session *session = self->jobs.sessions[i];
        uint64_t left_ms = session_is_open(session)
                               ? coordinator_set_aside_ms(session->coordinator, worker->slot)
                               : 0;
        if (left_ms > 0) {
            return memory_format("it keeps crashing on job %s, and is set aside for %zu s",
                                 session->id, size_divide_up(left_ms, 1000));
        }
    }
    return NULL;
}

static char *explain_joblessness(const struct dispatcher *self, const struct worker *worker)
{
    if (worker->refusal_count > 0) {
        const struct refusal *refusal = &worker->refusals[worker->refusal_count - 1];
        return memory_format("it cannot load job %s: %s", refusal->session->id,
                             refusal->reason.message);
    }

    const char *reason = "there is no job to run";
    for (size_t i = 0; i < self->jobs.count; i++) {
        const struct session *session = self->jobs.sessions[i];
        if (session_is_open(session) && session_is_paused(session)) {
            return memory_format("job %s is paused", session->id);
        }
        if (session_is_open(session) && session_outgrows(session, worker)) {
            return memory_format("job %s waits for a worker with more memory", session->id);
        }
        if (session_is_open(session) &&
            coordinator_awaits_another(session->coordinator, worker->slot)) {
            return memory_format("another worker tries job %s's last items", session->id);
        }
        if (session_is_open(session)) {
            reason = "every job has as many workers as items left";
        }
    }
    return memory_copy_string(reason);
}

static char *explain_worker(const struct dispatcher *self, const struct worker *worker)
{
    const struct session *session = worker->target;
    if (!session) {
        return explain_joblessness(self, worker);
    }
    if (session != worker->session || worker->phase != WORKER_READY) {
        return NULL;
    }

    if (session_is_paused(session)) {
        return memory_format("job %s is paused", session->id);
    }
    /* The items that it holds may themselves be waiting to be read from that disk. */
    if (session->is_stalled) {
        return memory_format("job %s waits for the coordinator's disk", session->id);
    }
    if (worker->items.count == 0 && !coordinator_has_waiting_items(session->coordinator)) {
        return memory_format("job %s has no item left to hand out", session->id);
    }
    return NULL;
}

void reasons_explain_worker(const struct dispatcher *dispatcher, struct worker *worker)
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

void reasons_explain_job(const struct dispatcher *dispatcher, struct session *session)
{
    session->refusals.code = ERROR_NONE;

    struct reason_groups list = {0};
    for (size_t i = 0; i < dispatcher->registry.count; i++) {
        const struct worker *worker = dispatcher->registry.workers[i];
        const struct refusal *refusal = worker_find_refusal(worker, session);
        if (!refusal) {
            return;
        }
        group_reason(&list, &refusal->reason, worker->name);
    }

    if (list.count > 0) {
        write_groups(&list, &session->refusals);
    }
}
