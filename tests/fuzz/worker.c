/* The input is what a coordinator sends to a new worker, which runs the tiny model. */
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "job/numerics.h"
#include "proto/framing.h"
#include "tests/fuzz/support/exchange.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/reading.h"
#include "worker/worker_loop.h"

enum {
    MAX_MESSAGES = 16,
    /* How many pauses the engine is given to finish something of a grant. */
    GRANT_PATIENCE = 100,
};

struct coordinator {
    struct transport transport;
    struct exchange exchange;
    size_t message_count;
    bool may_speak;
    bool is_loading;
    size_t patience;
    bool was_ready;
};

static bool hear_worker(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct coordinator *coordinator = (struct coordinator *)transport;
    assert(to == PEER_COORDINATOR);

    Sheaf__Envelope *sent = exchange_check_sent(bytes, size);
    if (sent->body_case == SHEAF__ENVELOPE__BODY_HEARTBEAT) {
        Sheaf__Heartbeat__Phase phase = sent->heartbeat->phase;
        coordinator->is_loading = phase == SHEAF__HEARTBEAT__PHASE__PHASE_LOADING;
        coordinator->was_ready |= phase == SHEAF__HEARTBEAT__PHASE__PHASE_READY;
    } else {
        coordinator->patience = 0;
    }
    wire_free(sent);
    return true;
}

/* A seed leaves out what changes with the fixtures and with each version of the arithmetic. */
static void complete_seal(Sheaf__Seal *seal)
{
    static struct sealed_job job;
    sealed_job_prepare(&job, "{\"prompt\": \"Once\"}");
    const Sheaf__Seal *proper = job.header->seal;

    for (size_t i = 0; i < seal->n_models; i++) {
        if (!seal->models[i]->fingerprint) {
            seal->models[i]->fingerprint = memory_copy_string(proper->models[0]->fingerprint);
        }
    }
    if (!seal->chat_tokens_hash) {
        seal->chat_tokens_hash = memory_copy_string(proper->chat_tokens_hash);
    }
    if (seal->numerics && !seal->numerics->has_version) {
        seal->numerics->has_version = true;
        seal->numerics->version = numerics_current_version(seal->numerics);
    }
}

static bool tell_worker(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct coordinator *coordinator = (struct coordinator *)transport;
    struct exchange_message message;
    if (!coordinator->may_speak || !exchange_next(&coordinator->exchange, &message)) {
        return false;
    }
    coordinator->may_speak = false;
    coordinator->message_count++;
    *from = PEER_COORDINATOR;

    struct error ignored;
    Sheaf__Envelope *envelope = wire_unpack(message.bytes, message.size, &ignored);
    Sheaf__Envelope__BodyCase body = envelope ? envelope->body_case : 0;
    if (body == SHEAF__ENVELOPE__BODY_GRANT && coordinator->was_ready) {
        coordinator->patience = GRANT_PATIENCE;
    }

    buffer_truncate(out, 0);
    if (body == SHEAF__ENVELOPE__BODY_LOAD && envelope->load->header->seal) {
        complete_seal(envelope->load->header->seal);
        framing_append(out, &envelope->base);
    } else {
        buffer_append(out, message.bytes, message.size);
    }
    wire_free(envelope);

    /* After an abort the engine's thread runs on, and the process must exit. */
    return body != SHEAF__ENVELOPE__BODY_ABORT;
}

/* The first of `others` is the worker loop's stop_fd. */
static void wait_for_worker(struct transport *transport, struct pollfd *others, size_t other_count,
                            uint64_t timeout_ms)
{
    struct coordinator *coordinator = (struct coordinator *)transport;
    (void)timeout_ms;
    exchange_pause(others, other_count);

    if (coordinator->patience > 0) {
        coordinator->patience--;
    } else if (!coordinator->is_loading) {
        bool has_more = coordinator->exchange.at < coordinator->exchange.end;
        coordinator->may_speak = has_more && coordinator->message_count < MAX_MESSAGES;
        others[0].revents = coordinator->may_speak ? 0 : POLLIN;
    }
}

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    static const struct transport_kind kind = {
        .send = hear_worker, .receive = tell_worker, .wait = wait_for_worker};

    struct coordinator coordinator = {
        .transport.kind = &kind,
        .exchange = exchange_open(bytes, size),
    };
    struct worker_loop_options options = {
        .worker_name = "fuzz",
        .engine = {.threads = 1,
                   .max_batch = 8,
                   .memory_bytes = 64 * (size_t)MEGABYTE,
                   .isa = isa_best()},
        .model_roots = fuzz_roots(),
        .stop_fd = -1,
    };

    /* It may be turned away, but nothing that it is told may break its engine. */
    bool ok = worker_loop_serve(&coordinator.transport, &options, error);
    fuzz_require(ok || error->code == ERROR_BAD_INPUT, error);
    return coordinator.was_ready || error_set(error, ERROR_BAD_INPUT, "no job was loaded");
}
