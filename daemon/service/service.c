#include "daemon/service/service.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "daemon/service/errands.h"
#include "daemon/service/queue.h"
#include "daemon/service/requests.h"
#include "daemon/service/upload.h"

enum {
    TEND_INTERVAL_MS = 500,
    SWEEP_INTERVAL_SECONDS = 60,
    STOP_PATIENCE_MS = 3 * 1000,
};

struct service {
    struct errand sweep; /* of abandoned uploads */
    struct service_options options;
    struct errands errands;
    struct queue queue;
    struct desk desk;

    uint64_t tend_ms; /* when each is next due */
    uint64_t sweep_ms;
};

static void on_request(void *context, peer_id client, const Sheaf__Envelope *envelope)
{
    struct service *service = context;
    requests_handle(&service->desk, client, envelope->request);
}

static void on_job_change(void *context, const struct job_report *job)
{
    struct service *service = context;
    (void)job;
    service->tend_ms = 0;
}

static void sweep_uploads(struct errand *errand)
{
    const struct service_options *options = &((struct service *)errand)->options;
    upload_remove_abandoned(options->state, options->upload_seconds);
}

static void schedule_sweep(struct errand *errand)
{
    struct service *service = (struct service *)errand;
    uint64_t seconds = size_min(service->options.upload_seconds, SWEEP_INTERVAL_SECONDS);
    service->sweep_ms = clock_now_ms() + seconds * 1000;
}

struct service *service_create(const struct service_options *options, struct error *error)
{
    struct service *service = memory_allocate(1, sizeof *service);
    *service = (struct service){
        .sweep = {.work = sweep_uploads, .finish = schedule_sweep},
        .options = *options,
        .queue = {.state = options->state, .errands = &service->errands},
        .desk = {&service->queue, options->transport, options->roots},
    };
    if (!errands_open(&service->errands, error)) {
        free(service);
        return NULL;
    }

    struct dispatcher_options dispatching = {
        .lease_ms = options->lease_ms,
        .slice_ms = options->slice_ms,
        .on_request = on_request,
        .on_job_change = on_job_change,
        .context = service,
    };
    service->queue.dispatcher = dispatcher_create(options->transport, &dispatching, error);
    if (!service->queue.dispatcher || !queue_load(&service->queue, error)) {
        service_destroy(service);
        return NULL;
    }
    return service;
}

void service_step(struct service *service, int other_fd)
{
    struct pollfd others[] = {
        {.fd = service->errands.wake_fd, .events = POLLIN},
        {.fd = other_fd, .events = POLLIN},
    };
    dispatcher_wait(service->queue.dispatcher, others, ARRAY_LENGTH(others));
    dispatcher_poll(service->queue.dispatcher);

    size_t under_way = service->errands.count;
    errands_collect(&service->errands);

    uint64_t now_ms = clock_now_ms();
    if (service->errands.count < under_way || now_ms >= service->tend_ms) {
        service->tend_ms = now_ms + TEND_INTERVAL_MS;
        queue_tend(&service->queue);
    }

    /* An old upload may be in the middle of becoming a job. */
    if (now_ms >= service->sweep_ms && service->errands.count == 0) {
        errands_start(&service->errands, &service->sweep);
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

    bool is_quiet = errands_close(&service->errands, STOP_PATIENCE_MS);
    dispatcher_destroy(service->queue.dispatcher);
    if (is_quiet) {
        queue_free(&service->queue);
        free(service);
    }
    return is_quiet;
}
