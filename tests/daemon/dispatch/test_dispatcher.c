/* A real dispatcher and real stores, with the test in the place of the transport and its peers. */
#include "base/file.h"
#include "daemon/dispatch/dispatcher.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "proto/framing.h"
#include "store/results.h"
#include "tests/store/stored_job.h"
#include "transport/wire.h"

enum {
    WORKER = 1,
    OTHER_WORKER,
    CLIENT,
    PEER_END,
    BODY_END = 32,
    PATIENCE_MS = 60 * 1000,
};

struct scene {
    struct transport transport;
    struct dispatcher *dispatcher;
    struct buffer incoming;
    peer_id sender;
    size_t sent[PEER_END][BODY_END]; /* counts of what the dispatcher sent */
    size_t requests;
    uint64_t last_batch;
};

static bool take_sent(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    Sheaf__Envelope *envelope = sheaf__envelope__unpack(NULL, size, bytes);
    assert_non_null(envelope);
    ((struct scene *)transport)->sent[to][envelope->body_case]++;
    wire_free(envelope);
    return true;
}

static bool give_incoming(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct scene *scene = (struct scene *)transport;
    *from = scene->sender;
    buffer_truncate(out, 0);
    buffer_append(out, buffer_string(&scene->incoming), scene->incoming.size);
    buffer_truncate(&scene->incoming, 0);
    return out->size > 0;
}

static enum peer_role tell_role(struct transport *transport, peer_id peer)
{
    (void)transport;
    return peer == CLIENT ? ROLE_CLIENT : ROLE_WORKER;
}

static void count_request(void *context, peer_id client, const Sheaf__Envelope *envelope)
{
    (void)envelope;
    assert_int_equal(client, CLIENT);
    ((struct scene *)context)->requests++;
}

/* The job is called "job", and has two items. */
static void open_scene(struct scene *scene, const char *folder)
{
    static const struct transport_kind kind = {
        .send = take_sent, .receive = give_incoming, .role = tell_role};
    *scene = (struct scene){.transport = {&kind}};

    struct error error;
    struct dispatcher_options options = {.on_request = count_request, .context = scene};
    scene->dispatcher = dispatcher_create(&scene->transport, &options, &error);
    test_require(scene->dispatcher, &error);

    struct test_job job = {.points = {"{}"}, .rows = {{.prompt = "a"}, {.prompt = "b"}}};
    struct job_options serving = {.writes_results = true, .closes_store = true};
    struct store *store = stored_job_open(folder, &job);
    test_require(dispatcher_add_job(scene->dispatcher, store, &serving, &error), &error);
}

static void close_scene(struct scene *scene)
{
    dispatcher_destroy(scene->dispatcher);
    buffer_free(&scene->incoming);
}

static void deliver(struct scene *scene, peer_id sender, const Sheaf__Envelope *envelope)
{
    scene->sender = sender;
    framing_append(&scene->incoming, &envelope->base);
    dispatcher_poll(scene->dispatcher);
}

static void poll_once(struct scene *scene, uint64_t began_ms)
{
    assert_true(clock_now_ms() - began_ms < PATIENCE_MS);
    clock_sleep_ms(1);
    dispatcher_poll(scene->dispatcher);
}

static void await_sent(struct scene *scene, peer_id to, Sheaf__Envelope__BodyCase body)
{
    for (uint64_t began_ms = clock_now_ms(); scene->sent[to][body] == 0;) {
        poll_once(scene, began_ms);
    }
    scene->sent[to][body] = 0;
}

static struct job_report await_state(struct scene *scene, enum job_state state)
{
    for (uint64_t began_ms = clock_now_ms();; poll_once(scene, began_ms)) {
        struct job_report job = dispatcher_job_at(scene->dispatcher, 0);
        if (job.state == state) {
            return job;
        }
    }
}

/* The worker is ready, unless it gives a reason to refuse. */
static void beat(struct scene *scene, peer_id worker, const char *name, const char *reason)
{
    Sheaf__Error refusal = SHEAF__ERROR__INIT;
    refusal.code = "bad_input";
    refusal.message = (char *)reason;

    Sheaf__Heartbeat heartbeat = SHEAF__HEARTBEAT__INIT;
    heartbeat.name = (char *)name;
    heartbeat.has_phase = heartbeat.has_capacity = true;
    heartbeat.phase =
        reason ? SHEAF__HEARTBEAT__PHASE__PHASE_REFUSED : SHEAF__HEARTBEAT__PHASE__PHASE_READY;
    heartbeat.capacity = 4;
    heartbeat.refusal = reason ? &refusal : NULL;

    Sheaf__Envelope envelope = wire_envelope("job", SHEAF__ENVELOPE__BODY_HEARTBEAT);
    envelope.heartbeat = &heartbeat;
    deliver(scene, worker, &envelope);
}

static Sheaf__Result success(uint64_t row)
{
    Sheaf__Result result = results_failure(row, 0, 0, NULL);
    result.finish_reason = SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
    return result;
}

static void send_result(struct scene *scene, peer_id worker, const char *job_id, uint64_t item,
                        Sheaf__Result result)
{
    Sheaf__Result *results[] = {&result};
    Sheaf__Outcome outcome = SHEAF__OUTCOME__INIT;
    outcome.has_item = true;
    outcome.item = item;
    outcome.n_results = 1;
    outcome.results = results;
    struct buffer packed = {0};
    framing_append(&packed, &outcome.base);

    Sheaf__Batch batch = SHEAF__BATCH__INIT;
    batch.has_number = true;
    batch.number = ++scene->last_batch;
    batch.n_outcomes = 1;
    batch.outcomes = &(ProtobufCBinaryData){packed.size, (uint8_t *)packed.data};

    Sheaf__Envelope envelope = wire_envelope(job_id, SHEAF__ENVELOPE__BODY_BATCH);
    envelope.batch = &batch;
    deliver(scene, worker, &envelope);
    buffer_free(&packed);
}

static uint64_t dropped(const struct scene *scene, enum drop_reason reason)
{
    return dispatcher_counters(scene->dispatcher).dropped[reason];
}

static void each_role_may_send_only_its_own_messages(void **state)
{
    struct scene scene;
    open_scene(&scene, *state);

    Sheaf__Request request = SHEAF__REQUEST__INIT;
    request.has_number = request.has_verb = true;
    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_REQUEST);
    envelope.request = &request;
    deliver(&scene, WORKER, &envelope);
    assert_int_equal(scene.requests, 0);
    deliver(&scene, CLIENT, &envelope);
    assert_int_equal(scene.requests, 1);

    beat(&scene, CLIENT, "client", NULL);
    send_result(&scene, CLIENT, "job", 0, success(0));
    assert_int_equal(dropped(&scene, DROP_FORBIDDEN), 3);
    assert_int_equal(dispatcher_worker_count(scene.dispatcher), 0);

    dispatcher_withdraw_job(scene.dispatcher, "job");
    assert_int_equal(await_state(&scene, JOB_WITHDRAWN).totals.done, 0);
    close_scene(&scene);
}

static void bad_messages_are_counted_by_reason_and_harm_nothing(void **state)
{
    struct scene scene;
    open_scene(&scene, *state);

    scene.sender = WORKER;
    buffer_append_string(&scene.incoming, "\xff not a message");
    dispatcher_poll(scene.dispatcher);
    assert_int_equal(dropped(&scene, DROP_MALFORMED), 1);

    Sheaf__Envelope future = wire_envelope(NULL, SHEAF__ENVELOPE__BODY__NOT_SET);
    future.version++;
    deliver(&scene, WORKER, &future);
    assert_int_equal(dropped(&scene, DROP_WRONG_VERSION), 1);
    await_sent(&scene, WORKER, SHEAF__ENVELOPE__BODY_OTHER_VERSION);

    char *long_name = memory_format("%*s", 2 << 20, "");
    beat(&scene, WORKER, long_name, NULL);
    free(long_name);
    assert_int_equal(dropped(&scene, DROP_OVERSIZED), 1);

    send_result(&scene, WORKER, "another", 0, success(0));
    assert_int_equal(dropped(&scene, DROP_STALE), 1);

    send_result(&scene, WORKER, "job", 0, success(0));
    send_result(&scene, WORKER, "job", 0, success(0));
    send_result(&scene, WORKER, "job", 1, success(1));
    assert_int_equal(await_state(&scene, JOB_COMPLETE).totals.done, 2);
    assert_int_equal(dropped(&scene, DROP_REPEATED), 1);
    assert_true(file_exists_in(*state, "results.pb"));
    close_scene(&scene);
}

static void only_its_holder_can_make_an_item_fail(void **state)
{
    struct scene scene;
    open_scene(&scene, *state);
    beat(&scene, WORKER, "holder", NULL);
    await_sent(&scene, WORKER, SHEAF__ENVELOPE__BODY_GRANT);

    Sheaf__Error cause = SHEAF__ERROR__INIT;
    cause.code = cause.message = "bad_logits";
    send_result(&scene, OTHER_WORKER, "job", 0, results_failure(0, 0, 0, &cause));
    send_result(&scene, OTHER_WORKER, "job", 0, success(7));
    send_result(&scene, OTHER_WORKER, "job", UINT64_MAX, success(0));
    send_result(&scene, WORKER, "job", 1, results_failure(1, 0, 0, &cause));
    await_sent(&scene, WORKER, SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT);

    assert_int_equal(dispatcher_job_at(scene.dispatcher, 0).totals.done, 1);
    assert_int_equal(dispatcher_worker_at(scene.dispatcher, 0).items_held, 1);
    assert_int_equal(dropped(&scene, DROP_STALE), 1);
    assert_int_equal(dropped(&scene, DROP_MALFORMED), 2);

    send_result(&scene, WORKER, "job", 0, success(0));
    assert_int_equal(await_state(&scene, JOB_COMPLETE).totals.failed, 1);
    close_scene(&scene);
}

static void a_job_that_all_refuse_says_why_until_one_loads_it(void **state)
{
    struct scene scene;
    open_scene(&scene, *state);
    beat(&scene, WORKER, "first", "no such model");
    beat(&scene, OTHER_WORKER, "second", "too little memory");

    const char *expected = "no such model (worker first); too little memory (worker second)";
    uint64_t began_ms = clock_now_ms();
    while (strcmp(await_state(&scene, JOB_UNSERVABLE).cause.message, expected) != 0) {
        poll_once(&scene, began_ms);
    }
    assert_string_equal(dispatcher_worker_at(scene.dispatcher, 0).idle_reason,
                        "it cannot load job job: no such model");

    beat(&scene, OTHER_WORKER, "second", NULL);
    await_sent(&scene, OTHER_WORKER, SHEAF__ENVELOPE__BODY_GRANT);
    await_state(&scene, JOB_RUNNING);
    close_scene(&scene);
}

static void withdrawing_a_job_keeps_the_results_that_have_arrived(void **state)
{
    struct scene scene;
    open_scene(&scene, *state);
    beat(&scene, WORKER, "holder", NULL);
    send_result(&scene, WORKER, "job", 1, success(1));

    dispatcher_withdraw_job(scene.dispatcher, "job");
    assert_int_equal(await_state(&scene, JOB_WITHDRAWN).totals.done, 1);
    await_sent(&scene, WORKER, SHEAF__ENVELOPE__BODY_UNLOAD);

    dispatcher_forget_job(scene.dispatcher, "job");
    assert_int_equal(dispatcher_job_count(scene.dispatcher), 0);
    close_scene(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(each_role_may_send_only_its_own_messages),
        FOLDER_TEST(bad_messages_are_counted_by_reason_and_harm_nothing),
        FOLDER_TEST(only_its_holder_can_make_an_item_fail),
        FOLDER_TEST(a_job_that_all_refuse_says_why_until_one_loads_it),
        FOLDER_TEST(withdrawing_a_job_keeps_the_results_that_have_arrived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
