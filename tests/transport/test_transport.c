#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "proto/framing.h"
#include "transport/wire.h"
#include "transport/zeromq/zeromq.h"

enum {
    PATIENCE_MS = 10 * 1000
};

/* The coordinator's end for PEER_COORDINATOR, and otherwise a worker's. */
static struct transport *open_end(const char *folder, peer_id id)
{
    struct error error = {0};
    char *endpoint = memory_format("ipc://%s/socket", folder);
    struct transport *transport =
        id == PEER_COORDINATOR
            ? zeromq_listen(&(struct listen_options){.endpoint = endpoint}, &error)
            : zeromq_connect(&(struct connect_options){.endpoints = endpoint, .id = id}, &error);
    free(endpoint);
    test_require(transport != NULL, &error);
    return transport;
}

static void say(struct transport *transport, peer_id to, const char *text)
{
    assert_true(transport_send(transport, to, text, strlen(text)));
}

/* What a peer has said leaves once it has seen who listens. */
static void await_connection(struct transport *peer)
{
    struct error error = {0};
    test_require(transport_await_connection(peer, PATIENCE_MS, &error), &error);
}

static void expect(struct transport *transport, peer_id sender, const char *text)
{
    struct buffer message = {0};
    peer_id from;

    transport_wait(transport, NULL, 0, PATIENCE_MS);
    assert_true(transport_receive(transport, &from, &message));
    assert_int_equal(from, sender);
    assert_string_equal(buffer_string(&message), text);
    buffer_free(&message);
}

static void messages_reach_the_peer_that_they_name(void **state)
{
    /* The first is early, and its id begins with zero bytes. */
    struct transport *first = open_end(*state, 1ULL << 40);
    say(first, PEER_COORDINATOR, "early");

    struct transport *coordinator = open_end(*state, PEER_COORDINATOR);
    await_connection(first);
    expect(coordinator, 1ULL << 40, "early");
    struct transport *second = open_end(*state, 2);
    say(second, PEER_COORDINATOR, "");
    await_connection(second);
    expect(coordinator, 2, "");

    say(coordinator, 2, "for the second");
    say(coordinator, 1ULL << 40, "for the first");
    expect(first, PEER_COORDINATOR, "for the first");
    expect(second, PEER_COORDINATOR, "for the second");
    assert_false(transport_send(coordinator, 3, "x", 1));

    transport_close(first);
    transport_close(second);
    transport_close(coordinator);
}

static void a_worker_may_reconnect_under_its_own_id(void **state)
{
    struct transport *coordinator = open_end(*state, PEER_COORDINATOR);
    struct transport *old = open_end(*state, 1);
    say(old, PEER_COORDINATOR, "old");
    await_connection(old);
    expect(coordinator, 1, "old");

    struct transport *new = open_end(*state, 1);
    say(new, PEER_COORDINATOR, "new");
    await_connection(new);
    expect(coordinator, 1, "new");

    transport_close(old);
    transport_close(new);
    transport_close(coordinator);
}

static void without_a_listener_neither_sending_nor_closing_blocks(void **state)
{
    struct transport *worker = open_end(*state, 1);

    size_t queued = 0;
    while (queued < 1000 && transport_send(worker, PEER_COORDINATOR, "x", 1)) {
        queued++;
    }
    assert_in_range(queued, 1, 999);
    transport_close(worker);
}

static void waiting_ends_for_a_readable_descriptor(void **state)
{
    struct transport *coordinator = open_end(*state, PEER_COORDINATOR);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct pollfd watched = {.fd = ends[0]};

    transport_wait(coordinator, &watched, 1, 1);
    assert_false(watched.revents);
    assert_int_equal(write(ends[1], "x", 1), 1);
    transport_wait(coordinator, &watched, 1, PATIENCE_MS);
    assert_true(watched.revents);

    close(ends[0]);
    close(ends[1]);
    transport_close(coordinator);
}

static void a_bad_endpoint_is_named(void **state)
{
    struct error error = {0};
    char *endpoint = memory_format("ipc://%s/absent/socket", (const char *)*state);
    assert_null(zeromq_listen(&(struct listen_options){.endpoint = endpoint}, &error));
    test_require_contains(error.message, endpoint);
    free(endpoint);
}

static bool survives_packing(const Sheaf__Envelope *envelope, struct error *error)
{
    struct buffer packed = {0};
    framing_append(&packed, &envelope->base);
    Sheaf__Envelope *unpacked = wire_unpack(packed.data, packed.size, error);

    bool survived = unpacked != NULL && wire_is_about(unpacked, envelope->job_id);
    wire_free(unpacked);
    buffer_free(&packed);
    return survived;
}

static void another_version_or_a_broken_grant_is_refused(void **state)
{
    (void)state;
    Sheaf__Row row = SHEAF__ROW__INIT;
    Sheaf__ShardItem item = SHEAF__SHARD_ITEM__INIT;
    item.has_sample_count = true;
    item.sample_count = 1;

    Sheaf__Shard shard = SHEAF__SHARD__INIT;
    shard.rows = (Sheaf__Row *[]){&row};
    shard.items = (Sheaf__ShardItem *[]){&item};
    shard.n_rows = shard.n_items = 1;

    Sheaf__Lease lease = SHEAF__LEASE__INIT;
    lease.shard = &shard;
    Sheaf__Grant grant = SHEAF__GRANT__INIT;
    grant.leases = (Sheaf__Lease *[]){&lease};
    grant.n_leases = 1;
    Sheaf__Envelope envelope = wire_envelope("job", SHEAF__ENVELOPE__BODY_GRANT);
    envelope.grant = &grant;

    struct error error = {0};
    test_require(survives_packing(&envelope, &error), &error);

    item.sample_count = MAX_ITEM_SAMPLES + 1;
    assert_false(survives_packing(&envelope, &error));
    item.sample_count = MAX_ITEM_SAMPLES;
    test_require(survives_packing(&envelope, &error), &error);

    item.has_first_sample = true;
    item.first_sample = UINT32_MAX - 1;
    assert_false(survives_packing(&envelope, &error));
    item.first_sample = 0;

    shard.n_rows = 0;
    assert_false(survives_packing(&envelope, &error));
    test_require_contains(error.message, "malformed");

    envelope.version = 99;
    assert_false(survives_packing(&envelope, &error));
    test_require_contains(error.message, "version 99");

    assert_null(wire_unpack("", 0, &error));
    assert_null(wire_unpack("\xff\xff", 2, &error));
}

#define FOLDER_TEST(test)                                                                          \
    cmocka_unit_test_setup_teardown(test, test_folder_setup, test_folder_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(messages_reach_the_peer_that_they_name),
        FOLDER_TEST(a_worker_may_reconnect_under_its_own_id),
        FOLDER_TEST(without_a_listener_neither_sending_nor_closing_blocks),
        FOLDER_TEST(waiting_ends_for_a_readable_descriptor),
        FOLDER_TEST(a_bad_endpoint_is_named),
        cmocka_unit_test(another_version_or_a_broken_grant_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
