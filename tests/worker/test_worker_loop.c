/* The worker loop, its pending work and a real engine against a scripted coordinator. */
#include "tests/support/test.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "job/models/model_roots.h"
#include "job/seal.h"
#include "proto/framing.h"
#include "transport/wire.h"
#include "worker/worker_loop.h"

enum {
    CRASHED_PEER = 77,
    ITEM_COUNT = 1000,
    LEASE_MS = 400,
    SHORT_LEASE_MS = 100,
    MEMORY_BYTES = 256 << 20,
    MOST_UNREAD = 2 * ITEM_COUNT,
};

/* It gives credit and acknowledges batches by itself, and has `answer` reply to heartbeats. */
struct script {
    struct transport transport;
    void (*answer)(struct script *script, const Sheaf__Heartbeat *heartbeat);
    const struct model_roots *roots;
    Sheaf__JobHeader *header;
    uint64_t lease_ms;

    struct buffer unread[MOST_UNREAD];
    size_t said_count;
    size_t read_count;

    bool withholds_acknowledgements;
    bool has_granted;
    bool is_finished[ITEM_COUNT];
    bool is_returned[ITEM_COUNT];
    size_t finished_count;
    size_t refusals;
    bool has_heard_crash;
    bool has_heard_goodbye;
};

static void say(struct script *script, Sheaf__Envelope envelope)
{
    assert(script->said_count - script->read_count < MOST_UNREAD);
    framing_append(&script->unread[script->said_count++ % MOST_UNREAD], &envelope.base);
}

static void give_credit(struct script *script, const Sheaf__Flow *flow)
{
    Sheaf__Credit credit = SHEAF__CREDIT__INIT;
    credit.has_allowed_bytes = true;
    credit.allowed_bytes = flow->wanted_bytes;

    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_CREDIT);
    envelope.credit = &credit;
    say(script, envelope);
}

static void take_batch(struct script *script, Sheaf__Batch *batch)
{
    for (size_t i = 0; i < batch->n_outcomes; i++) {
        ProtobufCBinaryData packed = batch->outcomes[i];
        Sheaf__Outcome *outcome = sheaf__outcome__unpack(NULL, packed.len, packed.data);
        assert(outcome && outcome->n_results == 1 && !outcome->results[0]->error);
        script->finished_count += !script->is_finished[outcome->item];
        script->is_finished[outcome->item] = true;
        sheaf__outcome__free_unpacked(outcome, NULL);
    }

    if (script->withholds_acknowledgements) {
        return;
    }

    Sheaf__Acknowledgement acknowledgement = SHEAF__ACKNOWLEDGEMENT__INIT;
    acknowledgement.n_batches = 1;
    acknowledgement.batches = &batch->number;
    Sheaf__Envelope envelope = wire_envelope("job", SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT);
    envelope.acknowledgement = &acknowledgement;
    say(script, envelope);
}

static bool hear(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    (void)to;
    struct script *script = (struct script *)transport;
    struct error error = {0};
    Sheaf__Envelope *envelope = wire_unpack(bytes, size, &error);
    assert(envelope != NULL);

    if (envelope->body_case == SHEAF__ENVELOPE__BODY_HEARTBEAT) {
        for (size_t i = 0; i < envelope->heartbeat->n_returned; i++) {
            script->is_returned[envelope->heartbeat->returned[i]] = true;
        }
        script->answer(script, envelope->heartbeat);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_DEMAND) {
        give_credit(script, envelope->flow);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_BATCH) {
        take_batch(script, envelope->batch);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_CRASH) {
        script->has_heard_crash = envelope->crash->peer == CRASHED_PEER;
    }
    script->has_heard_goodbye = envelope->body_case == SHEAF__ENVELOPE__BODY_GOODBYE;
    wire_free(envelope);
    return true;
}

static bool speak(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct script *script = (struct script *)transport;
    if (script->read_count == script->said_count) {
        return false;
    }

    struct buffer *next = &script->unread[script->read_count++ % MOST_UNREAD];
    *from = PEER_COORDINATOR;
    buffer_free(out);
    *out = *next;
    *next = (struct buffer){0};
    return true;
}

static void wait_for(struct transport *transport, struct pollfd *others, size_t other_count,
                     uint64_t timeout_ms)
{
    const struct script *script = (struct script *)transport;
    for (size_t i = 0; i < other_count; i++) {
        others[i].events = POLLIN;
    }
    poll(others, other_count, script->read_count < script->said_count ? 0 : (int)timeout_ms);
}

static const struct transport_kind script_kind = {.send = hear, .receive = speak, .wait = wait_for};

static bool play(struct script *script, struct error *error)
{
    struct worker_loop_options options = {
        .worker_name = "worker",
        .engine = {.threads = 1, .max_batch = 1, .memory_bytes = MEMORY_BYTES, .isa = isa_best()},
        .model_roots = script->roots,
        .stop_fd = eventfd(0, 0),
        .crashed_peer = CRASHED_PEER,
    };
    script->transport.kind = &script_kind;

    bool ok = worker_loop_serve(&script->transport, &options, error);
    close(options.stop_fd);
    for (size_t i = 0; i < MOST_UNREAD; i++) {
        buffer_free(&script->unread[i]);
    }
    return ok;
}

static void say_load(struct script *script)
{
    Sheaf__Load load = SHEAF__LOAD__INIT;
    load.header = script->header;
    load.has_lease_ms = true;
    load.lease_ms = script->lease_ms > 0 ? script->lease_ms : LEASE_MS;

    Sheaf__Envelope envelope = wire_envelope("job", SHEAF__ENVELOPE__BODY_LOAD);
    envelope.load = &load;
    say(script, envelope);
}

static void say_signal(struct script *script, Sheaf__Envelope__BodyCase body, uint32_t version)
{
    Sheaf__Signal nothing = SHEAF__SIGNAL__INIT;
    Sheaf__Envelope envelope = wire_envelope(NULL, body);
    envelope.drain = &nothing;
    envelope.version = version;
    say(script, envelope);
}

static void load_and_then_drain(struct script *script, const Sheaf__Heartbeat *heartbeat)
{
    if (heartbeat->phase == SHEAF__HEARTBEAT__PHASE__PHASE_IDLE) {
        say_load(script);
    } else if (heartbeat->phase == SHEAF__HEARTBEAT__PHASE__PHASE_REFUSED) {
        test_require_contains(heartbeat->refusal->message, "root");
        script->refusals++;
        say_signal(script, SHEAF__ENVELOPE__BODY_DRAIN, WIRE_VERSION);
    }
}

static void a_worker_refuses_a_folder_outside_its_roots_and_drains_on_request(void **state)
{
    struct script script = {
        .answer = load_and_then_drain, .roots = &(struct model_roots){0}, .header = *state};
    struct error error = {0};

    test_require(play(&script, &error), &error);
    assert_true(script.has_heard_crash);
    assert_true(script.refusals > 0);
    assert_true(script.has_heard_goodbye);
}

static void speak_another_version(struct script *script, const Sheaf__Heartbeat *heartbeat)
{
    (void)heartbeat;
    say_signal(script, SHEAF__ENVELOPE__BODY_OTHER_VERSION, 99);
}

static void another_version_ends_the_worker_and_is_named(void **state)
{
    (void)state;
    struct script script = {.answer = speak_another_version};
    struct error error = {0};

    assert_false(play(&script, &error));
    assert_int_equal(error.code, ERROR_BAD_INPUT);
    test_require_contains(error.message, "protocol version 99");
}

/* Grants every item, at the first heartbeat that is ready. False at any other. */
static bool load_and_grant(struct script *script, const Sheaf__Heartbeat *heartbeat)
{
    if (heartbeat->phase == SHEAF__HEARTBEAT__PHASE__PHASE_IDLE) {
        say_load(script);
    }
    if (heartbeat->phase != SHEAF__HEARTBEAT__PHASE__PHASE_READY || script->has_granted) {
        return false;
    }

    Sheaf__ShardItem items[ITEM_COUNT];
    Sheaf__ShardItem *pointers[ITEM_COUNT];
    for (uint32_t i = 0; i < ITEM_COUNT; i++) {
        pointers[i] = &items[i];
        sheaf__shard_item__init(&items[i]);
        items[i].has_number = items[i].has_first_sample = items[i].has_sample_count = true;
        items[i].number = items[i].first_sample = i;
        items[i].sample_count = 1;
    }

    Sheaf__Row row = SHEAF__ROW__INIT;
    row.n_prompt_token_ids = 1;
    row.prompt_token_ids = (int32_t[]){7};
    row.settings_json = (char *)"{\"max_tokens\":200,\"ignore_eos\":true}";
    Sheaf__Shard shard = SHEAF__SHARD__INIT;
    shard.n_rows = 1;
    shard.rows = (Sheaf__Row *[]){&row};
    shard.n_items = ITEM_COUNT;
    shard.items = pointers;

    Sheaf__Lease lease = SHEAF__LEASE__INIT;
    lease.shard = &shard;
    Sheaf__Grant grant = SHEAF__GRANT__INIT;
    grant.n_leases = 1;
    grant.leases = (Sheaf__Lease *[]){&lease};
    Sheaf__Envelope envelope = wire_envelope("job", SHEAF__ENVELOPE__BODY_GRANT);
    envelope.grant = &grant;
    say(script, envelope);

    script->has_granted = true;
    return true;
}

static void withdraw_all_but_the_last(struct script *script, const Sheaf__Heartbeat *heartbeat)
{
    if (load_and_grant(script, heartbeat)) {
        uint64_t items[ITEM_COUNT - 1];
        for (size_t i = 0; i < ITEM_COUNT - 1; i++) {
            items[i] = i;
        }

        Sheaf__Withdrawal withdrawal = SHEAF__WITHDRAWAL__INIT;
        withdrawal.n_items = ITEM_COUNT - 1;
        withdrawal.items = items;
        Sheaf__Envelope envelope = wire_envelope("job", SHEAF__ENVELOPE__BODY_WITHDRAWAL);
        envelope.withdrawal = &withdrawal;
        say(script, envelope);
    } else if (script->is_finished[ITEM_COUNT - 1] && heartbeat->n_leases == 0) {
        say_signal(script, SHEAF__ENVELOPE__BODY_DRAIN, WIRE_VERSION);
    }
}

static void withdrawn_items_are_not_computed_and_their_lease_ends(void **state)
{
    struct script script = {.answer = withdraw_all_but_the_last, .header = *state};
    struct error error = {0};

    /* The engine may finish a few before the withdrawal reaches it. */
    test_require(play(&script, &error), &error);
    assert_in_range(script.finished_count, 1, ITEM_COUNT / 2);
}

/* Without acknowledgements the worker must stay, and so has time to tell what it hands back. */
static void drain_midway(struct script *script, const Sheaf__Heartbeat *heartbeat)
{
    load_and_grant(script, heartbeat);
    if (script->finished_count > 0 && !heartbeat->draining) {
        say_signal(script, SHEAF__ENVELOPE__BODY_DRAIN, WIRE_VERSION);
    }
    script->withholds_acknowledgements = heartbeat->n_returned == 0;
}

static void a_draining_worker_finishes_or_hands_back_each_item(void **state)
{
    struct script script = {.answer = drain_midway, .header = *state};
    struct error error = {0};

    test_require(play(&script, &error), &error);
    assert_true(script.has_heard_goodbye);
    assert_true(script.is_returned[ITEM_COUNT - 1]);
    for (size_t i = 0; i < ITEM_COUNT; i++) {
        assert_int_not_equal(script.is_finished[i], script.is_returned[i]);
    }
}

static void grant_and_abort(struct script *script, const Sheaf__Heartbeat *heartbeat)
{
    if (load_and_grant(script, heartbeat)) {
        say_signal(script, SHEAF__ENVELOPE__BODY_ABORT, WIRE_VERSION);
    }
}

/* The engine's thread is left running, so this needs a process of its own. */
static void require_crash(struct script *script)
{
    pid_t process = fork();
    if (process == 0) {
        struct error error = {0};
        bool is_crash = !play(script, &error) && error.code == ERROR_WORKER_CRASH;
        _exit(is_crash && !script->has_heard_goodbye ? 0 : 1);
    }

    int status = -1;
    assert_int_equal(waitpid(process, &status, 0), process);
    assert_int_equal(status, 0);
}

static void an_abort_ends_the_worker_as_a_crash(void **state)
{
    require_crash(&(struct script){.answer = grant_and_abort, .header = *state});
}

static void load_and_cancel(struct script *script, const Sheaf__Heartbeat *heartbeat)
{
    if (heartbeat->phase != SHEAF__HEARTBEAT__PHASE__PHASE_IDLE) {
        Sheaf__Unload unload = SHEAF__UNLOAD__INIT;
        unload.has_discard = unload.discard = true;
        Sheaf__Envelope envelope = wire_envelope("job", SHEAF__ENVELOPE__BODY_UNLOAD);
        envelope.unload = &unload;
        say(script, envelope);
    } else if (script->said_count == 0) {
        say_load(script);
    } else {
        say_signal(script, SHEAF__ENVELOPE__BODY_DRAIN, WIRE_VERSION);
    }
}

static void an_engine_that_hangs_on_a_cancelled_job_is_given_up(void **state)
{
    /* Opening a pipe that has no writer hangs, as a file on a dead server does. */
    void *folder = NULL;
    test_folder_setup(&folder);
    char *config = memory_format("%s/config.json", (char *)folder);
    assert_int_equal(mkfifo(config, S_IRUSR), 0);

    Sheaf__JobHeader *header = framing_copy(*state);
    free(header->seal->models[0]->name);
    header->seal->models[0]->name = memory_copy_string(folder);
    require_crash(
        &(struct script){.answer = load_and_cancel, .header = header, .lease_ms = SHORT_LEASE_MS});

    sheaf__job_header__free_unpacked(header, NULL);
    free(config);
    test_folder_teardown(&folder);
}

static int seal_job(void **state)
{
    struct error error;
    struct job_spec *spec = job_spec_create();
    json_t *model = json_string("fixtures/models/tiny-gpt2");
    json_t *prompt = json_string("unused");
    test_require(job_spec_set(spec, "model", model, NULL, &error) &&
                     job_spec_set(spec, "prompt", prompt, NULL, &error),
                 &error);

    *state = job_seal(spec, NULL, &error);
    test_require(*state != NULL, &error);
    json_decref(prompt);
    json_decref(model);
    job_spec_free(spec);
    return 0;
}

static int free_job(void **state)
{
    sheaf__job_header__free_unpacked(*state, NULL);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_refuses_a_folder_outside_its_roots_and_drains_on_request),
        cmocka_unit_test(another_version_ends_the_worker_and_is_named),
        cmocka_unit_test(withdrawn_items_are_not_computed_and_their_lease_ends),
        cmocka_unit_test(a_draining_worker_finishes_or_hands_back_each_item),
        cmocka_unit_test(an_abort_ends_the_worker_as_a_crash),
        cmocka_unit_test(an_engine_that_hangs_on_a_cancelled_job_is_given_up),
    };
    return cmocka_run_group_tests(tests, seal_job, free_job);
}
