#include "daemon/service/service.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "daemon/direct/direct_requests.h"
#include "daemon/service/background_tasks.h"
#include "daemon/service/queue.h"
#include "daemon/service/requests.h"
#include "daemon/service/upload.h"

enum {
    RECONCILE_INTERVAL_MS = 500,
    SWEEP_INTERVAL_SECONDS = 60,
    STOP_PATIENCE_MS = 3 * 1000,
};

struct service {
    struct background_task sweep; /* of abandoned uploads */
    struct service_options options;
    struct background_tasks tasks;
    struct queue queue;
    struct request_context requests;

    uint64_t reconcile_ms; /* when each is next due */
    uint64_t sweep_ms;
};

static void on_request(void *context, peer_id client, const Sheaf__Envelope *envelope)
{
    struct service *service = context;
    struct peer_identity peer = transport_identity(service->options.transport, client);
    struct caller caller = caller_of_peer(service->options.team, &peer);
    requests_handle(&service->requests, &caller, client, envelope->request);
}

static bool admits_worker(void *context, peer_id worker, struct error *refusal)
{
    const struct service_options *options = &((struct service *)context)->options;
    struct peer_identity peer = transport_identity(options->transport, worker);
    if (caller_may_compute(options->team, &peer)) {
        return true;
    }

    struct caller caller = caller_of_peer(options->team, &peer);
    audit_record(options->audit, &(struct audit_event){&caller, "work", .outcome = AUDIT_DENIED});
    return error_set(refusal, ERROR_BAD_INPUT,
                     "the user %s may not run workers, which see every owner's prompts; the "
                     "daemon's user and each --admin may",
                     peer.name);
}

static void on_job_change(void *context, const struct job_report *job)
{
    struct service *service = context;
    (void)job;
    service->reconcile_ms = 0;
}

static void sweep_uploads(struct background_task *task)
{
    const struct service_options *options = &((struct service *)task)->options;
    upload_remove_abandoned(options->state, options->upload_seconds);
}

static void schedule_sweep(struct background_task *task)
{
    struct service *service = (struct service *)task;
    uint64_t seconds = size_min(service->options.upload_seconds, SWEEP_INTERVAL_SECONDS);
    service->sweep_ms = clock_now_ms() + seconds * 1000;
}

struct service *service_create(const struct service_options *options, struct error *error)
{
    struct service *service = memory_allocate(1, sizeof *service);
    *service = (struct service){
        .sweep = {.work = sweep_uploads, .finish = schedule_sweep},
        .options = *options,
        .queue = {.state = options->state, .tasks = &service->tasks},
        .requests = {&service->queue, options->transport, options->roots, options->team,
                     options->audit, .plugin_folder = options->plugin_folder},
    };
    if (!background_tasks_open(&service->tasks, error)) {
        free(service);
        return NULL;
    }

    struct dispatcher_options dispatching = {
        .lease_ms = options->lease_ms,
        .slice_ms = options->slice_ms,
        .on_request = on_request,
        .admits_worker = admits_worker,
        .on_job_change = on_job_change,
        .context = service,
    };
    service->queue.dispatcher = dispatcher_create(options->transport, &dispatching, error);
    service->requests.direct = direct_requests_create(service->queue.dispatcher);
    if (!service->queue.dispatcher || !queue_load(&service->queue, error)) {
        service_destroy(service);
        return NULL;
    }
    return service;
}

void service_step(struct service *service, int other_fd)
{
    struct loop_calls *calls = service->options.loop_calls;
    struct pollfd others[] = {
        {.fd = calls ? loop_calls_wake_fd(calls) : -1, .events = POLLIN},
        {.fd = service->tasks.wake_fd, .events = POLLIN},
        {.fd = other_fd, .events = POLLIN},
    };
    dispatcher_wait(service->queue.dispatcher, others, ARRAY_LENGTH(others));
    if (calls) {
        loop_calls_start(calls, &service->requests);
    }
    dispatcher_poll(service->queue.dispatcher);
    direct_requests_poll(service->requests.direct);

    size_t running = service->tasks.count;
    background_tasks_collect(&service->tasks);

    uint64_t now_ms = clock_now_ms();
    if (service->tasks.count < running || now_ms >= service->reconcile_ms) {
        service->reconcile_ms = now_ms + RECONCILE_INTERVAL_MS;
        queue_reconcile(&service->queue);
    }

    /* An old upload may be in the middle of becoming a job. */
    if (now_ms >= service->sweep_ms && service->tasks.count == 0) {
        background_tasks_start(&service->tasks, &service->sweep);
    }
}

const struct queue *service_queue(const struct service *service)
{
    return &service->queue;
}

bool service_destroy(struct service *service)
{
    if (!service) {
        return true;
    }

    direct_requests_close(service->requests.direct);
    bool is_quiet = background_tasks_close(&service->tasks, STOP_PATIENCE_MS);
    dispatcher_destroy(service->queue.dispatcher);
    direct_requests_destroy(service->requests.direct);
    if (is_quiet) {
        queue_free(&service->queue);
        free(service);
    }
    return is_quiet;
}
