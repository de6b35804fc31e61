#include "daemon/direct/direct_requests.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/direct/request_store.h"

enum {
    REVIEW_MS = 50,

    /* Long enough for a worker that has crashed to be replaced, or to find a new daemon. */
    WORKER_PATIENCE_MS = 3000,
};

struct asked_model {
    const Sheaf__JobHeader *header;
    struct request_store *store;
    uint64_t able_ms; /* when some worker could last serve it */
};

struct direct_requests {
    struct dispatcher *dispatcher;
    uint64_t created_ms;
    uint64_t review_ms;

    struct asked_model *models;
    size_t count;
    size_t capacity;
};

struct direct_requests *direct_requests_create(struct dispatcher *dispatcher)
{
    struct direct_requests *self = memory_allocate(1, sizeof *self);
    self->dispatcher = dispatcher;
    self->created_ms = clock_now_ms();
    return self;
}

static struct request_store *store_for(struct direct_requests *self, const Sheaf__JobHeader *header)
{
    for (size_t i = 0; i < self->count; i++) {
        if (self->models[i].header == header) {
            return self->models[i].store;
        }
    }

    log_write(LOG_LEVEL_INFO, "job %s: the direct requests to %s", header->seal->job_id,
              header->seal->models[0]->name);
    struct request_store *store = request_store_create(self->dispatcher, header);
    self->models =
        memory_grow(self->models, &self->capacity, self->count + 1, sizeof *self->models);
    self->models[self->count++] = (struct asked_model){header, store, self->created_ms};
    return store;
}

void direct_requests_add(struct direct_requests *requests, const Sheaf__JobHeader *header,
                         struct direct_request *request, const char *owner)
{
    request_store_add(store_for(requests, header), request, owner);
}

static void review(struct direct_requests *self, struct asked_model *model)
{
    const char *job_id = model->header->seal->job_id;
    struct job_report job;
    dispatcher_find_job(self->dispatcher, job_id, &job);
    request_store_drop_abandoned(model->store);

    if (job_state_has_ended(job.state)) {
        log_write(LOG_LEVEL_WARNING, "job %s: %s", job_id, job.cause.message);
        request_store_fail_all(model->store,
                               "workers keep crashing on this model, whichever requests they run");
        request_store_restart(model->store);
    } else if (dispatcher_job_supply(self->dispatcher, job_id).able_workers > 0) {
        model->able_ms = self->review_ms;
    } else if (job.state == JOB_UNSERVABLE) {
        request_store_fail_all(model->store,
                               "no worker can load this model; the daemon's log says why");
    } else if (self->review_ms - model->able_ms >= WORKER_PATIENCE_MS) {
        request_store_fail_all(model->store, "no worker that can serve this model is connected; "
                                             "start one with `sheaf worker`");
    }
}

void direct_requests_poll(struct direct_requests *requests)
{
    uint64_t now_ms = clock_now_ms();
    if (now_ms - requests->review_ms < REVIEW_MS) {
        return;
    }

    requests->review_ms = now_ms;
    for (size_t i = 0; i < requests->count; i++) {
        review(requests, &requests->models[i]);
    }
}

void direct_requests_close(struct direct_requests *requests)
{
    for (size_t i = 0; requests && i < requests->count; i++) {
        request_store_fail_all(requests->models[i].store, "the daemon is stopping");
    }
}

void direct_requests_destroy(struct direct_requests *requests)
{
    if (!requests) {
        return;
    }

    for (size_t i = 0; i < requests->count; i++) {
        request_store_destroy(requests->models[i].store);
    }
    free(requests->models);
    free(requests);
}
