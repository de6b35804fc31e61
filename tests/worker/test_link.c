/* The link against a scripted coordinator, with a job that it must refuse. */
#include "tests/support/test.h"

#include <assert.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "job/model_roots.h"
#include "proto/wire.h"
#include "worker/link.h"

enum {
    CRASHED_PEER = 77
};

/* It answers each heartbeat with at most one message. */
struct script {
    struct transport transport;
    void (*answer)(struct script *script, const Sheaf__Heartbeat *heartbeat);
    struct buffer next;

    size_t refusals;
    bool has_heard_crash;
    bool has_heard_goodbye;
};

static bool hear(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    (void)to;
    struct script *script = (struct script *)transport;
    struct error error = {0};
    Sheaf__Envelope *envelope = wire_unpack(bytes, size, &error);
    assert(envelope != NULL);

    if (envelope->body_case == SHEAF__ENVELOPE__BODY_HEARTBEAT) {
        buffer_truncate(&script->next, 0);
        script->answer(script, envelope->heartbeat);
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
    *from = PEER_COORDINATOR;
    buffer_truncate(out, 0);
    buffer_append(out, buffer_string(&script->next), script->next.size);
    buffer_truncate(&script->next, 0);
    return out->size > 0;
}

static void wait_for(struct transport *transport, struct pollfd *others, size_t other_count,
                     uint64_t timeout_ms)
{
    const struct script *script = (struct script *)transport;
    for (size_t i = 0; i < other_count; i++) {
        others[i].events = POLLIN;
    }
    poll(others, other_count, script->next.size > 0 ? 0 : (int)timeout_ms);
}

static const struct transport_kind script_kind = {.send = hear, .receive = speak, .wait = wait_for};

static bool play(struct script *script, struct error *error)
{
    struct link_options options = {
        .worker_name = "worker",
        .engine.threads = 1,
        .model_roots = &(struct model_roots){0},
        .stop_fd = eventfd(0, 0),
        .crashed_peer = CRASHED_PEER,
    };
    script->transport.kind = &script_kind;

    bool ok = link_serve(&script->transport, &options, error);
    close(options.stop_fd);
    buffer_free(&script->next);
    return ok;
}

static void say_load(struct script *script)
{
    Sheaf__SealedModel model = SHEAF__SEALED_MODEL__INIT;
    model.name = (char *)"./fixtures";
    Sheaf__Seal seal = SHEAF__SEAL__INIT;
    seal.n_models = 1;
    seal.models = (Sheaf__SealedModel *[]){&model};
    Sheaf__JobHeader header = SHEAF__JOB_HEADER__INIT;
    header.seal = &seal;
    Sheaf__Load load = SHEAF__LOAD__INIT;
    load.header = &header;

    Sheaf__Envelope envelope = wire_envelope("job", SHEAF__ENVELOPE__BODY_LOAD);
    envelope.load = &load;
    wire_pack(&envelope.base, &script->next);
}

static void say_signal(struct script *script, Sheaf__Envelope__BodyCase body, uint32_t version)
{
    Sheaf__Signal nothing = SHEAF__SIGNAL__INIT;
    Sheaf__Envelope envelope = wire_envelope(NULL, body);
    envelope.drain = &nothing;
    envelope.version = version;
    wire_pack(&envelope.base, &script->next);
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
    (void)state;
    struct script script = {.answer = load_and_then_drain};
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_refuses_a_folder_outside_its_roots_and_drains_on_request),
        cmocka_unit_test(another_version_ends_the_worker_and_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
