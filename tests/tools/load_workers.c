/* Pretends to be many workers: each has its own connection, speaks the real protocol, and answers
 * every item at once with a made-up result of a given size. It runs until it is killed.
 *
 *     load_workers ENDPOINT CONNECTIONS RESULT_BYTES [KEYS_FOLDER]
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "proto/framing.h"
#include "transport/zeromq/zeromq.h"
#include "worker/pending_work.h"

enum {
    CAPACITY = 16,
    RESEND_MS = 10 * 1000,
    RETRY_MS = 5,

    /* A token costs two bytes as an id and four as text; the rest of a result is about this. */
    TOKEN_BYTES = 6,
    TEXT_BYTES_PER_TOKEN = 4,
    FIXED_BYTES = 44,
    FIRST_TWO_BYTE_ID = 128,
};

struct pretender {
    pthread_t thread;
    const Sheaf__Result *pattern;
    char *name;
    struct transport *transport;
    struct pending_work *pending_work;
    char *job_id; /* NULL while idle */
    uint64_t answered;
    uint64_t heartbeat_due_ms;
};

static Sheaf__Result make_pattern(size_t result_bytes)
{
    size_t tokens = (size_max(result_bytes, FIXED_BYTES) - FIXED_BYTES) / TOKEN_BYTES;

    Sheaf__Result result = SHEAF__RESULT__INIT;
    result.has_index = result.has_point_id = result.has_sample = result.has_text = true;
    result.has_finish_reason = result.has_logprob = result.has_completion_tokens = true;
    result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_LENGTH;
    result.logprob = -(double)tokens;
    result.completion_tokens = (uint32_t)tokens;

    result.n_token_ids = tokens;
    result.token_ids = memory_allocate(tokens, sizeof *result.token_ids);
    for (size_t i = 0; i < tokens; i++) {
        result.token_ids[i] = (int32_t)(FIRST_TWO_BYTE_ID + i % FIRST_TWO_BYTE_ID);
    }

    result.text.len = tokens * TEXT_BYTES_PER_TOKEN;
    result.text.data = memory_allocate(result.text.len, 1);
    memset(result.text.data, 'x', result.text.len);
    return result;
}

/* Searches, whose items have several results, are not imitated. */
static void answer(struct pretender *self, const Sheaf__Shard *shard, const Sheaf__ShardItem *item)
{
    Sheaf__Provenance provenance = SHEAF__PROVENANCE__INIT;
    provenance.worker = self->name;

    Sheaf__Result result = *self->pattern;
    result.index = shard->rows[item->row_position]->index;
    result.point_id = item->point_id;
    result.sample = item->first_sample;
    result.provenance = &provenance;

    Sheaf__Result *results[] = {&result};
    Sheaf__Outcome outcome = SHEAF__OUTCOME__INIT;
    outcome.has_item = true;
    outcome.item = item->number;
    outcome.n_results = 1;
    outcome.results = results;

    struct finished_item finished = {.item = item->number};
    framing_append(&finished.outcome, &outcome.base);
    pending_work_add_finished(self->pending_work,
                              &(struct finished_list){.items = &finished, .count = 1});
    self->answered++;
}

static void take_grant(struct pretender *self, const Sheaf__Grant *grant)
{
    for (size_t i = 0; i < grant->n_leases; i++) {
        const Sheaf__Lease *lease = grant->leases[i];
        const Sheaf__Shard *shard = lease->shard;
        struct range items = {shard->items[0]->number, shard->items[0]->number + shard->n_items};

        pending_work_add_lease(self->pending_work, lease->id, items, lease->alone);
        for (size_t j = 0; j < shard->n_items; j++) {
            answer(self, shard, shard->items[j]);
        }
    }
}

static void turn_to(struct pretender *self, const char *job_id)
{
    free(self->job_id);
    self->job_id = job_id ? memory_copy_string(job_id) : NULL;
    pending_work_reset(self->pending_work, job_id, 0, RESEND_MS);
    self->heartbeat_due_ms = 0;
}

static void obey(struct pretender *self, const Sheaf__Envelope *envelope)
{
    Sheaf__Envelope__BodyCase body = envelope->body_case;
    bool is_current = wire_is_about(envelope, self->job_id);

    if (body == SHEAF__ENVELOPE__BODY_CREDIT) {
        pending_work_add_credit(self->pending_work, envelope->credit->allowed_bytes);
    } else if (body == SHEAF__ENVELOPE__BODY_LOAD && !is_current) {
        turn_to(self, envelope->job_id);
    } else if (body == SHEAF__ENVELOPE__BODY_UNLOAD && is_current) {
        turn_to(self, NULL);
    } else if (body == SHEAF__ENVELOPE__BODY_GRANT && is_current) {
        take_grant(self, envelope->grant);
    } else if (body == SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT && is_current) {
        pending_work_acknowledge(self->pending_work, envelope->acknowledgement->batches,
                                 envelope->acknowledgement->n_batches);
    }
}

static bool send_heartbeat(struct pretender *self)
{
    Sheaf__Heartbeat heartbeat = SHEAF__HEARTBEAT__INIT;
    heartbeat.name = self->name;
    heartbeat.has_phase = heartbeat.has_capacity = heartbeat.has_progress = true;
    heartbeat.phase =
        self->job_id ? SHEAF__HEARTBEAT__PHASE__PHASE_READY : SHEAF__HEARTBEAT__PHASE__PHASE_IDLE;
    heartbeat.capacity = CAPACITY;
    heartbeat.progress = self->answered;
    return pending_work_send_heartbeat(self->pending_work, self->transport, heartbeat);
}

/* Sends what is due, and returns how long nothing more will be. */
static uint64_t report(struct pretender *self)
{
    uint64_t now_ms = clock_now_ms();
    if (!pending_work_send(self->pending_work, self->transport, now_ms)) {
        return RETRY_MS;
    }

    if (now_ms >= self->heartbeat_due_ms) {
        send_heartbeat(self);
        self->heartbeat_due_ms = now_ms + WIRE_HEARTBEAT_MS;
    }
    return self->heartbeat_due_ms - now_ms;
}

static void *pretend(void *context)
{
    struct pretender *self = context;
    struct buffer message = {0};

    for (;;) {
        transport_wait(self->transport, NULL, 0, report(self));

        for (peer_id from; transport_receive(self->transport, &from, &message);) {
            struct error flaw;
            Sheaf__Envelope *envelope = wire_unpack(message.data, message.size, &flaw);
            if (envelope) {
                obey(self, envelope);
            }
            wire_free(envelope);
        }
    }
    return NULL;
}

static _Noreturn void fail(const char *message)
{
    fprintf(stderr, "load_workers: %s\n", message);
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    size_t count = argc == 4 || argc == 5 ? strtoul(argv[2], NULL, 10) : 0;
    if (count == 0) {
        fail("expected ENDPOINT CONNECTIONS RESULT_BYTES [KEYS_FOLDER]");
    }

    struct error error;
    struct peer_keys keys;
    struct connect_options options = {.endpoints = argv[1], .keys = argc == 5 ? &keys : NULL};
    if (options.keys && !keys_read_peer(argv[4], &keys, &error)) {
        fail(error.message);
    }

    Sheaf__Result pattern = make_pattern(strtoul(argv[3], NULL, 10));
    struct pretender *pretenders = memory_allocate(count, sizeof *pretenders);
    for (size_t i = 0; i < count; i++) {
        struct pretender *self = &pretenders[i];
        self->pattern = &pattern;
        self->name = memory_format("load:%zu", i);
        self->pending_work = pending_work_create();
        self->transport = zeromq_connect(&options, &error);
        if (!self->transport) {
            fail(error.message);
        }
        if (pthread_create(&self->thread, NULL, pretend, self) != 0) {
            fail("cannot start a thread");
        }
    }
    return pthread_join(pretenders[0].thread, NULL);
}
