/* A worker is idle, or has a job. It leaves a job in three stages: the engine thread hands back
 * what has not started and finishes the rest, the last results wait to be acknowledged, and the
 * job is dropped. Draining is leaving, and then saying goodbye. */
#include "worker/worker_loop.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "transport/wire.h"
#include "worker/engine_thread.h"
#include "worker/pending_work.h"

enum {
    /* How soon to try again when the transport's queue is full. */
    RETRY_MS = 20,
    /* For the heartbeat that hands back a failed engine's items to be sent. */
    HAND_BACK_MS = 200,
    /* With how many heartbeats a predecessor's crash is reported. */
    CRASH_REPORTS = 3,
    /* A key is refused briefly while its file is rewritten, so the worker waits this long. */
    REFUSAL_PATIENCE_MS = 3000,

    /* Timings in terms of the coordinator's `lease_ms`. */
    SHORTEST_LEASE_MS = 100,
    HEARTBEATS_PER_LEASE = 8,
    LEASES_TO_RETRY_LOAD = 2,
    LEASES_TO_AWAIT_ACKNOWLEDGEMENTS = 4,
    LEASES_TO_STOP_ENGINE = 20,
    LEASES_TO_TRUST_BACKEND = 20,
};

struct worker_loop {
    struct transport *transport;
    const struct worker_loop_options *options;
    int wake_fd;
    char host[HOST_NAME_MAX + 1];
    struct buffer received;
    struct pending_work *pending;
    uint64_t dropped_messages;

    uint64_t lease_ms;
    uint64_t heartbeat_due_ms;
    uint64_t progress;
    uint64_t generated_tokens;
    size_t crash_reports_left;
    uint64_t refused_ms; /* since when its key has been refused, or 0 */
    uint64_t started_ms;
    bool is_draining;

    /* Of the current job; `engine` is NULL while idle. */
    struct engine_thread *engine;
    struct engine_thread_status status;
    bool is_leaving;
    bool fails_again;     /* its backend has failed soon after its predecessor's did */
    bool is_unwanted;     /* nothing of it will be acknowledged */
    uint64_t unwanted_ms; /* since when */
    uint64_t stopped_ms;  /* when the engine thread stopped */
};

static const char *current_job(const struct worker_loop *self)
{
    return self->engine ? engine_thread_load(self->engine)->job_id : NULL;
}

static void log_event(const struct worker_loop *self, enum log_level level, const char *text)
{
    const char *name = self->options->worker_name;
    if (self->engine) {
        log_write(level, "job %s: worker %s: %s", current_job(self), name, text);
    } else {
        log_write(level, "worker %s: %s", name, text);
    }
}

/* Taking and leaving jobs */

/* Takes the envelope. */
static bool take_job(struct worker_loop *self, Sheaf__Envelope *load, struct error *error)
{
    uint64_t lease_ms = load->load->lease_ms > 0 ? load->load->lease_ms : WIRE_LEASE_MS;
    self->lease_ms = size_min(size_max(lease_ms, SHORTEST_LEASE_MS), UINT32_MAX);
    self->heartbeat_due_ms = 0;
    pending_work_reset(self->pending, load->job_id, load->job_revision, self->lease_ms * 2 / 3);

    struct engine_thread_options options = {
        .engine = self->options->engine,
        .model_roots = self->options->model_roots,
        .worker_name = self->options->worker_name,
        .retry_ms = LEASES_TO_RETRY_LOAD * self->lease_ms,
        .wake_fd = self->wake_fd,
    };
    self->engine = engine_thread_start(load, &options, error);
    return self->engine != NULL;
}

static void leave_job(struct worker_loop *self)
{
    if (self->engine && !self->is_leaving) {
        self->is_leaving = true;
        self->heartbeat_due_ms = 0;
        engine_thread_wind_down(self->engine);
    }
}

static void drain(struct worker_loop *self)
{
    if (!self->is_draining) {
        self->is_draining = true;
        self->heartbeat_due_ms = 0;
        leave_job(self);
    }
}

static void drop_job(struct worker_loop *self)
{
    engine_thread_destroy(self->engine);
    pending_work_reset(self->pending, NULL, 0, 0);
    self->engine = NULL;
    self->status = (struct engine_thread_status){0};
    self->is_leaving = false;
    self->is_unwanted = false;
    self->heartbeat_due_ms = 0;
}

static void drop_job_once_settled(struct worker_loop *self)
{
    uint64_t waited_ms = clock_now_ms() - self->stopped_ms;

    if (self->is_unwanted || pending_work_is_settled(self->pending)) {
        drop_job(self);
    } else if (waited_ms >= LEASES_TO_AWAIT_ACKNOWLEDGEMENTS * self->lease_ms) {
        log_event(self, LOG_LEVEL_WARNING,
                  "leaving with results that were never acknowledged; they will be computed again");
        drop_job(self);
    }
}

static bool give_up_stuck_engine(struct worker_loop *self, const char *why, struct error *error)
{
    engine_thread_abandon(self->engine);
    self->engine = NULL;
    return error_set(error, ERROR_WORKER_CRASH, "%s", why);
}

/* No item is to blame, so the worker first hands them all back. It then ends, because a device that
 * has failed may be usable again only in a new process. If a new process has not helped, it first
 * refuses the job for a while, saying why. */
static bool give_up_broken_engine(struct worker_loop *self, bool has_just_failed,
                                  struct error *error)
{
    if (has_just_failed) {
        log_event(self, LOG_LEVEL_ERROR, self->status.error.message);
        self->is_leaving = true;
        self->fails_again =
            self->options->follows_backend_failure &&
            self->stopped_ms - self->started_ms < LEASES_TO_TRUST_BACKEND * self->lease_ms;
        pending_work_return_all(self->pending);
        return true;
    }

    uint64_t waited_ms = clock_now_ms() - self->stopped_ms;
    bool must_wait = self->fails_again ? waited_ms < LEASES_TO_RETRY_LOAD * self->lease_ms
                                       : waited_ms < HAND_BACK_MS;
    if (!self->is_unwanted && must_wait) {
        return true;
    }
    return error_set(error, ERROR_BACKEND, "ending, because its backend has failed");
}

/* A job is tried again and again, so only a new reason is logged. */
static void log_refusal(const struct worker_loop *self, const struct engine_thread_status *previous)
{
    const char *reason = self->status.error.message;
    if (previous->phase != ENGINE_THREAD_REFUSED || strcmp(previous->error.message, reason) != 0) {
        char *text = memory_format("cannot load the job: %s", reason);
        log_event(self, LOG_LEVEL_WARNING, text);
        free(text);
    }
}

static bool follow_engine_thread(struct worker_loop *self, struct error *error)
{
    struct engine_thread_status previous = self->status;
    engine_thread_read_status(self->engine, &self->status);
    enum engine_thread_phase phase = self->status.phase;

    /* An engine that waits, as for its results to be taken, is not stuck. */
    self->progress += self->status.steps != previous.steps || self->status.is_idle;
    if (phase != previous.phase) {
        self->heartbeat_due_ms = 0;
        self->stopped_ms = clock_now_ms();
    }

    struct finished_list finished = engine_thread_collect(self->engine);
    self->generated_tokens += finished.generated_tokens;
    pending_work_add_finished(self->pending, &finished);
    finished_list_free(&finished);

    if (phase == ENGINE_THREAD_BROKEN) {
        return give_up_broken_engine(self, phase != previous.phase, error);
    }
    if (phase == ENGINE_THREAD_REFUSED && !self->options->is_quiet) {
        log_refusal(self, &previous);
    }
    if (phase == ENGINE_THREAD_STOPPED) {
        drop_job_once_settled(self);
    } else if (self->is_unwanted &&
               clock_now_ms() - self->unwanted_ms >= LEASES_TO_STOP_ENGINE * self->lease_ms) {
        /* No coordinator watches the progress of a job that has ended. */
        return give_up_stuck_engine(self, "the engine is stuck on a job that has ended", error);
    }
    return true;
}

/* Receiving */

static bool accept_lease(struct worker_loop *self, const Sheaf__Lease *lease)
{
    uint64_t first = lease->shard->items[0]->number;
    struct range items = {first, first + lease->shard->n_items};

    if (self->is_leaving) {
        pending_work_return(self->pending, items);
        return false;
    }
    return pending_work_add_lease(self->pending, lease->id, items, lease->alone);
}

static void drop_refused_leases(struct worker_loop *self, Sheaf__Grant *grant)
{
    size_t kept = 0;
    for (size_t i = 0; i < grant->n_leases; i++) {
        if (accept_lease(self, grant->leases[i])) {
            grant->leases[kept++] = grant->leases[i];
        } else {
            sheaf__lease__free_unpacked(grant->leases[i], NULL);
        }
    }
    grant->n_leases = kept;
}

/* Takes an envelope that is about the current job. */
static void receive_for_job(struct worker_loop *self, Sheaf__Envelope *envelope)
{
    switch (envelope->body_case) {
    case SHEAF__ENVELOPE__BODY_GRANT:
        drop_refused_leases(self, envelope->grant);
        engine_thread_submit(self->engine, envelope);
        return;
    case SHEAF__ENVELOPE__BODY_WITHDRAWAL:
        pending_work_withdraw(self->pending, envelope->withdrawal->items,
                              envelope->withdrawal->n_items);
        engine_thread_submit(self->engine, envelope);
        return;
    case SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT:
        pending_work_acknowledge(self->pending, envelope->acknowledgement->batches,
                                 envelope->acknowledgement->n_batches);
        break;
    case SHEAF__ENVELOPE__BODY_UNLOAD:
        leave_job(self);
        if (envelope->unload->discard && !self->is_unwanted) {
            self->is_unwanted = true;
            self->unwanted_ms = clock_now_ms();
            engine_thread_stop(self->engine);
        }
        break;
    default:
        break;
    }
    wire_free(envelope);
}

static bool receive_malformed(struct worker_loop *self, struct error *error)
{
    if (wire_is_other_version(self->received.data, self->received.size)) {
        return error_prefix(error, "the coordinator runs another release of Sheaf");
    }

    /* Logged at each power of two, so that a flood cannot fill the disk. */
    uint64_t count = ++self->dropped_messages;
    if ((count & (count - 1)) == 0) {
        error_prefix(error, "dropped a message");
        log_event(self, LOG_LEVEL_WARNING, error->message);
    }
    return true;
}

static bool receive_message(struct worker_loop *self, struct error *error)
{
    Sheaf__Envelope *envelope = wire_unpack(self->received.data, self->received.size, error);
    if (!envelope) {
        return receive_malformed(self, error);
    }

    bool is_current = wire_is_about(envelope, current_job(self));
    bool ok = true;

    if (envelope->body_case == SHEAF__ENVELOPE__BODY_LOAD && !is_current) {
        if (!self->engine && !self->is_draining) {
            return take_job(self, envelope, error);
        }
        leave_job(self);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_CREDIT) {
        pending_work_add_credit(self->pending, envelope->credit->allowed_bytes);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_DRAIN) {
        drain(self);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_ABORT && self->engine) {
        ok = give_up_stuck_engine(self, "the coordinator found the engine stuck", error);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_REPLY && envelope->reply->error) {
        ok = error_set(error, ERROR_BAD_INPUT, "%s", envelope->reply->error->message);
    } else if (is_current) {
        receive_for_job(self, envelope);
        return true;
    }

    wire_free(envelope);
    return ok;
}

/* Reporting */

static Sheaf__Heartbeat__Phase current_phase(const struct worker_loop *self)
{
    if (!self->engine) {
        return SHEAF__HEARTBEAT__PHASE__PHASE_IDLE;
    }
    if (self->status.phase == ENGINE_THREAD_REFUSED || self->fails_again) {
        return SHEAF__HEARTBEAT__PHASE__PHASE_REFUSED;
    }
    return self->status.capacity > 0 ? SHEAF__HEARTBEAT__PHASE__PHASE_READY
                                     : SHEAF__HEARTBEAT__PHASE__PHASE_LOADING;
}

/* A job that is still loading, or was refused, says nothing of what this worker computes with. */
static char *current_backend(const struct worker_loop *self)
{
    bool is_loaded = self->engine && self->status.capacity > 0;
    const Sheaf__Seal *seal =
        is_loaded ? engine_thread_load(self->engine)->load->header->seal : NULL;
    return seal && seal->numerics ? seal->numerics->backend : NULL;
}

static bool send_heartbeat(struct worker_loop *self)
{
    Sheaf__Heartbeat heartbeat = SHEAF__HEARTBEAT__INIT;
    heartbeat.name = (char *)self->options->worker_name;
    heartbeat.host = self->host;
    heartbeat.version = SHEAF_VERSION;
    heartbeat.tags = (char *)self->options->tags;
    heartbeat.has_slot = self->options->slot != 0;
    heartbeat.slot = self->options->slot;
    heartbeat.backend = current_backend(self);
    heartbeat.isa = (char *)isa_name(self->options->engine.isa);
    heartbeat.has_phase = true;
    heartbeat.phase = current_phase(self);
    heartbeat.has_capacity = true;
    heartbeat.capacity = self->status.capacity;
    heartbeat.has_memory_bytes = true;
    heartbeat.memory_bytes =
        self->status.capacity > 0 ? self->status.memory_bytes : self->options->engine.memory_bytes;
    heartbeat.has_progress = true;
    heartbeat.progress = self->progress;
    heartbeat.has_generated_tokens = true;
    heartbeat.generated_tokens = self->generated_tokens;
    heartbeat.has_leaving = heartbeat.leaving = self->is_leaving;
    heartbeat.has_draining = heartbeat.draining = self->is_draining;

    Sheaf__Error refusal = SHEAF__ERROR__INIT;
    if (heartbeat.phase == SHEAF__HEARTBEAT__PHASE__PHASE_REFUSED) {
        refusal.code = (char *)error_code_name(self->status.error.code);
        refusal.message = self->status.error.message;
        heartbeat.refusal = &refusal;
    }
    return pending_work_send_heartbeat(self->pending, self->transport, heartbeat);
}

static void report_crash(struct worker_loop *self)
{
    Sheaf__Crash crash = SHEAF__CRASH__INIT;
    crash.has_peer = true;
    crash.peer = self->options->crashed_peer;
    crash.text = (char *)(self->options->crash_text ? self->options->crash_text : "it crashed");

    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_CRASH);
    envelope.crash = &crash;
    self->crash_reports_left -= wire_send(self->transport, PEER_COORDINATOR, &envelope);
}

/* Sends what is due, and returns how long nothing more will be. */
static uint64_t report(struct worker_loop *self)
{
    uint64_t now_ms = clock_now_ms();
    bool has_sent_all = pending_work_send(self->pending, self->transport, now_ms);

    if (now_ms >= self->heartbeat_due_ms) {
        if (self->crash_reports_left > 0) {
            report_crash(self);
        }
        if (!send_heartbeat(self)) {
            return RETRY_MS;
        }
        self->heartbeat_due_ms =
            now_ms + size_min(WIRE_HEARTBEAT_MS, self->lease_ms / HEARTBEATS_PER_LEASE);
    }
    return has_sent_all ? self->heartbeat_due_ms - now_ms : RETRY_MS;
}

/* The loop */

/* False when the loop must end at once. */
static bool read_stop_signal(struct worker_loop *self, bool *was_asked)
{
    char signal;
    if (!self->options->drains_on_stop || *was_asked ||
        read(self->options->stop_fd, &signal, sizeof signal) != sizeof signal) {
        return false;
    }

    *was_asked = true;
    drain(self);
    return true;
}

/* A revoked key shows only on a connection that sends, which the supervisor's does not. */
static bool watch_connection(struct worker_loop *self, struct error *error)
{
    struct error why;
    enum connection_state state = transport_state(self->transport, &why);
    if (state == CONNECTION_UP || state == CONNECTION_ABSENT) {
        self->refused_ms = 0;
    } else if (state == CONNECTION_REFUSED && self->refused_ms == 0) {
        self->refused_ms = clock_now_ms();
    }

    if (state == CONNECTION_REFUSED && clock_now_ms() - self->refused_ms >= REFUSAL_PATIENCE_MS) {
        return error_set(error, ERROR_BAD_INPUT, "%s", why.message);
    }
    return true;
}

static bool serve(struct worker_loop *self, struct error *error)
{
    struct pollfd watched[] = {{.fd = self->options->stop_fd}, {.fd = self->wake_fd}};
    bool was_asked_to_stop = false;

    while (self->engine || !self->is_draining) {
        transport_wait(self->transport, watched, ARRAY_LENGTH(watched), report(self));
        if (watched[0].revents && !read_stop_signal(self, &was_asked_to_stop)) {
            return true;
        }

        eventfd_t wakings;
        if (watched[1].revents) {
            eventfd_read(self->wake_fd, &wakings);
        }

        for (peer_id from; transport_receive(self->transport, &from, &self->received);) {
            if (!receive_message(self, error)) {
                return false;
            }
        }
        if ((self->engine && !follow_engine_thread(self, error)) ||
            !watch_connection(self, error)) {
            return false;
        }
    }

    wire_signal(self->transport, PEER_COORDINATOR, NULL, SHEAF__ENVELOPE__BODY_GOODBYE);
    return true;
}

bool worker_loop_serve(struct transport *transport, const struct worker_loop_options *options,
                       struct error *error)
{
    struct worker_loop self = {
        .transport = transport,
        .options = options,
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lease_ms = WIRE_LEASE_MS,
        .started_ms = clock_now_ms(),
        .crash_reports_left = options->crashed_peer != 0 ? CRASH_REPORTS : 0,
    };
    if (self.wake_fd < 0) {
        return error_set_errno(error, "creating an eventfd");
    }

    gethostname(self.host, sizeof self.host - 1);
    self.pending = pending_work_create();
    bool ok = serve(&self, error);

    drop_job(&self);
    pending_work_destroy(self.pending);
    buffer_free(&self.received);
    close(self.wake_fd);
    return ok;
}
