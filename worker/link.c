#include "worker/link.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "proto/wire.h"
#include "worker/ledger.h"
#include "worker/runner.h"

enum {
    /* How soon to try again when the transport's queue is full. */
    RETRY_MS = 5
};

struct link {
    struct transport *transport;
    struct runner_options options;
    struct buffer received;
    uint64_t heartbeat_due_ms;

    /* Of the current job; both NULL while idle. */
    struct runner *runner;
    struct ledger *ledger;
    struct runner_status status;
    bool is_leaving_job;
};

static const char *current_job(const struct link *self)
{
    return self->runner ? runner_job_id(self->runner) : NULL;
}

static void drop_job(struct link *self)
{
    runner_destroy(self->runner);
    ledger_destroy(self->ledger);
    self->runner = NULL;
    self->ledger = NULL;
    self->status = (struct runner_status){0};
    self->is_leaving_job = false;
    self->heartbeat_due_ms = 0;
}

/* Takes the envelope. A busy worker first winds down; its next idle heartbeat brings a new Load. */
static bool receive_load(struct link *self, Sheaf__Envelope *envelope, struct error *error)
{
    if (self->runner) {
        if (!wire_is_about(envelope, current_job(self))) {
            self->is_leaving_job = true;
            runner_stop(self->runner);
        }
        wire_free(envelope);
        return true;
    }

    self->ledger = ledger_create(envelope->job_id);
    self->runner = runner_start(envelope, &self->options, error);
    self->heartbeat_due_ms = 0;
    return self->runner != NULL;
}

/* Takes the envelope. */
static void receive_grant(struct link *self, Sheaf__Envelope *envelope)
{
    for (size_t i = 0; i < envelope->grant->n_leases; i++) {
        const Sheaf__Lease *lease = envelope->grant->leases[i];
        uint64_t first = lease->shard->items[0]->number;
        ledger_add_lease(self->ledger, lease->id,
                         (struct range){first, first + lease->shard->n_items});
    }
    runner_submit(self->runner, envelope);
}

static bool receive_message(struct link *self, struct error *error)
{
    struct error flaw;
    Sheaf__Envelope *envelope = wire_unpack(self->received.data, self->received.size, &flaw);
    if (!envelope) {
        log_write(LOG_LEVEL_WARNING, "worker %s: dropped a message: %s", self->options.worker_name,
                  flaw.message);
        return true;
    }
    if (envelope->body_case == SHEAF__ENVELOPE__BODY_LOAD) {
        return receive_load(self, envelope, error);
    }

    bool is_current = wire_is_about(envelope, current_job(self));
    if (is_current && envelope->body_case == SHEAF__ENVELOPE__BODY_GRANT) {
        receive_grant(self, envelope);
        return true;
    }

    if (is_current && envelope->body_case == SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT) {
        ledger_acknowledge(self->ledger, envelope->acknowledgement->batches,
                           envelope->acknowledgement->n_batches);
    }
    wire_free(envelope);
    return true;
}

static bool follow_runner(struct link *self, struct error *error)
{
    if (!self->runner) {
        return true;
    }

    enum runner_phase previous = self->status.phase;
    runner_read_status(self->runner, &self->status);
    enum runner_phase phase = self->status.phase;
    if (phase != previous) {
        self->heartbeat_due_ms = 0;
    }

    struct finished_list finished = runner_collect(self->runner);
    ledger_add_finished(self->ledger, &finished);
    finished_list_free(&finished);

    if (phase == RUNNER_BROKEN) {
        *error = self->status.error;
        return false;
    }
    if (self->is_leaving_job && (phase == RUNNER_STOPPED || phase == RUNNER_REFUSED)) {
        drop_job(self);
    }
    return true;
}

static Sheaf__Heartbeat__Phase current_phase(const struct link *self)
{
    if (!self->runner) {
        return SHEAF__HEARTBEAT__PHASE__PHASE_IDLE;
    }
    if (self->status.phase == RUNNER_REFUSED) {
        return SHEAF__HEARTBEAT__PHASE__PHASE_REFUSED;
    }
    if (self->status.phase == RUNNER_READY && !self->is_leaving_job) {
        return SHEAF__HEARTBEAT__PHASE__PHASE_READY;
    }
    return SHEAF__HEARTBEAT__PHASE__PHASE_LOADING;
}

static bool send_heartbeat(struct link *self)
{
    Sheaf__Heartbeat heartbeat = SHEAF__HEARTBEAT__INIT;
    heartbeat.name = (char *)self->options.worker_name;
    heartbeat.has_phase = true;
    heartbeat.phase = current_phase(self);
    heartbeat.has_capacity = true;
    heartbeat.capacity = self->status.capacity;
    heartbeat.has_memory_bytes = true;
    heartbeat.memory_bytes = self->options.engine.memory_bytes;
    heartbeat.has_progress = true;
    heartbeat.progress = self->status.steps;
    if (self->ledger) {
        heartbeat.leases = ledger_list_leases(self->ledger, &heartbeat.n_leases);
    }

    Sheaf__Error refusal = SHEAF__ERROR__INIT;
    if (heartbeat.phase == SHEAF__HEARTBEAT__PHASE__PHASE_REFUSED) {
        refusal.code = (char *)error_code_name(self->status.error.code);
        refusal.message = self->status.error.message;
        heartbeat.refusal = &refusal;
    }

    Sheaf__Envelope envelope = wire_envelope(current_job(self), SHEAF__ENVELOPE__BODY_HEARTBEAT);
    envelope.heartbeat = &heartbeat;
    bool sent = wire_send(self->transport, PEER_COORDINATOR, &envelope);
    free(heartbeat.leases);
    return sent;
}

/* Sends what is due, and returns how long nothing more will be. */
static uint64_t report(struct link *self)
{
    uint64_t now_ms = clock_now_ms();

    if (now_ms >= self->heartbeat_due_ms) {
        if (!send_heartbeat(self)) {
            return RETRY_MS;
        }
        self->heartbeat_due_ms = now_ms + WIRE_HEARTBEAT_MS;
    }
    if (self->ledger && !ledger_send(self->ledger, self->transport, now_ms)) {
        return RETRY_MS;
    }
    return self->heartbeat_due_ms - now_ms;
}

static bool serve(struct link *self, int stop_fd, struct error *error)
{
    struct pollfd watched[] = {{.fd = stop_fd}, {.fd = self->options.wake_fd}};

    for (;;) {
        transport_wait(self->transport, watched, ARRAY_LENGTH(watched), report(self));
        if (watched[0].revents) {
            return true;
        }

        eventfd_t wakings;
        if (watched[1].revents) {
            eventfd_read(self->options.wake_fd, &wakings);
        }

        for (peer_id from; transport_receive(self->transport, &from, &self->received);) {
            if (!receive_message(self, error)) {
                return false;
            }
        }
        if (!follow_runner(self, error)) {
            return false;
        }
    }
}

bool link_serve(struct transport *transport, const struct link_options *options,
                struct error *error)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) {
        return error_set_errno(error, "creating an eventfd");
    }

    struct link self = {
        .transport = transport,
        .options = {.engine = options->engine,
                    .worker_name = options->worker_name,
                    .wake_fd = wake_fd},
    };
    bool ok = serve(&self, options->stop_fd, error);

    drop_job(&self);
    buffer_free(&self.received);
    close(wake_fd);
    return ok;
}
