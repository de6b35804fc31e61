/* The input is what workers and clients send to a new daemon, which has one small job. */
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "daemon/service/service.h"
#include "job/prompts/prompts.h"
#include "store/intake/intake.h"
#include "tests/fuzz/support/exchange.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/reading.h"

enum {
    PEER_COUNT = 3,
    /* Together they let the daemon make a round after each message. */
    STEPS_PER_MESSAGE = 3,
    MAX_MESSAGES = 24,
};

static const struct hash job_id = {0};

struct peers {
    struct transport transport;
    struct exchange_message next;
    bool has_next;
    bool awaits_reply;
    bool was_served; /* it got a grant, or a reply without an error */
};

static bool send_to_peer(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct peers *peers = (struct peers *)transport;
    assert(to >= 1 && to <= PEER_COUNT);

    Sheaf__Envelope *sent = exchange_check_sent(bytes, size);
    if (sent->body_case == SHEAF__ENVELOPE__BODY_REPLY) {
        peers->awaits_reply = false;
        peers->was_served |= !sent->reply->error;
    }
    peers->was_served |= sent->body_case == SHEAF__ENVELOPE__BODY_GRANT;
    wire_free(sent);
    return true;
}

static bool receive_from_peer(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct peers *peers = (struct peers *)transport;
    if (!peers->has_next) {
        return false;
    }
    peers->has_next = false;
    *from = 1 + peers->next.sender % PEER_COUNT;
    buffer_truncate(out, 0);
    buffer_append(out, peers->next.bytes, peers->next.size);

    struct error ignored;
    Sheaf__Envelope *envelope = wire_unpack(out->data, out->size, &ignored);
    peers->awaits_reply = envelope && envelope->body_case == SHEAF__ENVELOPE__BODY_REQUEST;
    wire_free(envelope);
    return true;
}

static void wait_for_peer(struct transport *transport, struct pollfd *others, size_t other_count,
                          uint64_t timeout_ms)
{
    (void)timeout_ms;
    if (!((struct peers *)transport)->has_next) {
        exchange_pause(others, other_count);
    }
}

static void make_job(const struct state *state)
{
    static struct sealed_job job;
    sealed_job_prepare(&job, "{\"prompt\": \"Once\", \"n\": 2, \"max_tokens\": 2}");
    Sheaf__Seal *seal = job.header->seal;
    free(seal->job_id);
    seal->job_id = memory_copy_string(hash_format(job_id).digits);

    struct error error;
    char *folder = state_job_folder(state, job_id);
    struct store *store = store_open(folder, &error);
    fuzz_require(store, &error);
    struct intake_options options = {.source = "prompt"};
    struct intake *intake = intake_begin(store, job.header, &options, &error);
    struct prompt_reader *reader = prompt_reader_open(job.spec, NULL, &error);

    struct queue_entry entry = {0};
    snprintf(entry.owner, sizeof entry.owner, "%s", state->user);

    const Sheaf__Row *row = NULL;
    fuzz_require(intake && reader && prompt_reader_next(reader, &row, &error) &&
                     intake_add(intake, row, &error) && intake_seal(intake, &error) &&
                     queue_entry_write(state, folder, &entry, &error),
                 &error);

    prompt_reader_close(reader);
    intake_free(intake);
    store_close(store);
    free(folder);
}

/* A request that is never answered shows as a timeout. */
static void play(struct service *service, struct peers *peers, struct exchange exchange)
{
    while (dispatcher_job_count(service_queue(service)->dispatcher) == 0) {
        service_step(service, -1);
    }

    for (size_t i = 0; i < MAX_MESSAGES && exchange_next(&exchange, &peers->next); i++) {
        peers->has_next = true;
        for (size_t step = 0; step < STEPS_PER_MESSAGE || peers->awaits_reply; step++) {
            service_step(service, -1);
        }
    }
}

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    static const struct transport_kind kind = {
        .send = send_to_peer, .receive = receive_from_peer, .wait = wait_for_peer};

    struct state state = {0};
    fuzz_require(state_open(&state, "state", error), error);
    make_job(&state);

    struct peers peers = {.transport.kind = &kind};
    struct service_options options = {
        .state = &state,
        .transport = &peers.transport,
        .roots = fuzz_roots(),
        .upload_seconds = 60,
    };
    struct team team = {.daemon_user = options.state->user};
    options.team = &team;
    struct service *service = service_create(&options, error);
    fuzz_require(service, error);
    play(service, &peers, exchange_open(bytes, size));

    bool has_ended = service_destroy(service);
    assert(has_ended);
    state_close(&state);
    fuzz_require(file_remove_tree("state", error), error);
    return peers.was_served || error_set(error, ERROR_BAD_INPUT, "no peer was served");
}
