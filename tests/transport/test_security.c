#include "tests/support/test.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "transport/zeromq/auth_thread.h"

enum {
    PATIENCE_MS = 30 * 1000,
    CROWD = 520,
};

/* A listener on loopback with the keys of a new folder. */
struct scene {
    char *folder;
    struct transport *listener;
    const char *endpoint;
    struct peer_keys client;
    struct peer_keys worker;
};

static struct transport *listen_with(struct listen_options options)
{
    struct error error = {0};
    struct transport *listener = zeromq_listen(&options, &error);
    test_require(listener != NULL, &error);
    return listener;
}

static struct transport *dial(const char *endpoints, const struct peer_keys *keys, peer_id id)
{
    struct error error = {0};
    struct connect_options options = {.endpoints = endpoints, .keys = keys, .id = id};
    struct transport *peer = zeromq_connect(&options, &error);
    test_require(peer != NULL, &error);
    return peer;
}

static struct peer_keys read_peer(const char *folder, const char *name)
{
    struct error error = {0};
    struct peer_keys keys;
    char *path = memory_format("%s/%s", folder, name);
    test_require(keys_read_peer(path, &keys, &error), &error);
    free(path);
    return keys;
}

static int set_scene(void **state)
{
    struct scene *scene = memory_allocate(1, sizeof *scene);
    test_folder_setup(state);
    scene->folder = *state;
    *state = scene;

    struct error error = {0};
    struct server_keys keys;
    char *server = memory_format("%s/server", scene->folder);
    test_require(keys_create(scene->folder, &error) && keys_read_server(server, &keys, &error),
                 &error);
    scene->listener = listen_with((struct listen_options){.endpoint = ":0", .keys = &keys});
    scene->endpoint = zeromq_bound_endpoint(scene->listener);
    scene->client = read_peer(scene->folder, "client");
    scene->worker = read_peer(scene->folder, "worker");
    free(server);
    return 0;
}

static int clear_scene(void **state)
{
    struct scene *scene = *state;
    transport_close(scene->listener);
    *state = scene->folder;
    free(scene);
    return test_folder_teardown(state);
}

static void say(struct transport *transport, peer_id to, const char *text)
{
    assert_true(transport_send(transport, to, text, strlen(text)));
}

static peer_id expect(struct transport *transport, const char *text)
{
    struct buffer message = {0};
    peer_id from;

    for (uint64_t start_ms = clock_now_ms(); !transport_receive(transport, &from, &message);) {
        assert_true(clock_now_ms() - start_ms < PATIENCE_MS);
        transport_wait(transport, NULL, 0, 10);
    }
    assert_string_equal(buffer_string(&message), text);
    buffer_free(&message);
    return from;
}

/* Lets the listener work for a moment, in which it must hand over nothing. */
static struct transport_counters expect_nothing(struct transport *listener, uint64_t start_ms)
{
    struct buffer message = {0};
    peer_id from;

    assert_true(clock_now_ms() - start_ms < PATIENCE_MS);
    transport_wait(listener, NULL, 0, 5);
    assert_false(transport_receive(listener, &from, &message));
    return transport_counters(listener);
}

static void expect_refusal(const char *endpoint, const struct peer_keys *keys, const char *cause)
{
    struct error error = {0};
    struct transport *peer = dial(endpoint, keys, 0);
    say(peer, PEER_COORDINATOR, "let me in");

    assert_false(transport_await_connection(peer, PATIENCE_MS, &error));
    test_require_contains(error.message, endpoint);
    test_require_contains(error.message, cause);
    transport_close(peer);
}

/* A loopback port that is ours, and on which nothing listens. */
static int hold_port(char **endpoint)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int holder = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(holder, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(holder, (struct sockaddr *)&address, &size), 0);
    *endpoint = memory_format("127.0.0.1:%u", ntohs(address.sin_port));
    return holder;
}

static void a_role_comes_from_the_key(void **state)
{
    struct scene *scene = *state;
    struct transport *client = dial(scene->endpoint, &scene->client, 0);
    struct transport *worker = dial(scene->endpoint, &scene->worker, 7);

    say(client, PEER_COORDINATOR, "request");
    assert_int_equal(transport_role(scene->listener, expect(scene->listener, "request")),
                     ROLE_CLIENT);
    say(worker, PEER_COORDINATOR, "heartbeat");
    assert_int_equal(expect(scene->listener, "heartbeat"), 7);
    assert_int_equal(transport_role(scene->listener, 7), ROLE_WORKER);
    assert_int_equal(transport_role(scene->listener, 8), ROLE_NONE);

    transport_close(client);
    transport_close(worker);
}

static void each_refusal_names_its_cause(void **state)
{
    struct scene *scene = *state;
    struct server_keys unused;
    struct peer_keys foreign;
    keys_generate(&unused, &foreign);
    struct peer_keys unlisted = {.secret = foreign.secret, .server = scene->client.server};

    expect_refusal(scene->endpoint, NULL, "wants keys");
    expect_refusal(scene->endpoint, &foreign, "wrong keys");
    expect_refusal(scene->endpoint, &unlisted, "refused this key");
    assert_true(expect_nothing(scene->listener, clock_now_ms()).handshakes_failed >= 3);

    struct transport *plain = listen_with((struct listen_options){.endpoint = ":0"});
    expect_refusal(zeromq_bound_endpoint(plain), &foreign, "runs without keys");
    transport_close(plain);
}

static void an_absent_daemon_is_told_from_a_refusal(void **state)
{
    (void)state;
    char *endpoint;
    int holder = hold_port(&endpoint);
    struct transport *peer = dial(endpoint, NULL, 0);

    struct error why = {0};
    for (uint64_t start_ms = clock_now_ms(); transport_state(peer, &why) != CONNECTION_ABSENT;) {
        assert_true(clock_now_ms() - start_ms < PATIENCE_MS);
        transport_wait(peer, NULL, 0, 10);
    }
    test_require_contains(why.message, "nothing listens");

    transport_close(peer);
    close(holder);
    free(endpoint);
}

static void a_connected_peer_is_revoked_and_let_in_again(void **state)
{
    struct scene *scene = *state;
    struct transport *worker = dial(scene->endpoint, &scene->worker, 7);
    say(worker, PEER_COORDINATOR, "before");
    expect(scene->listener, "before");

    char *listed = memory_format("%s/server/workers/worker.pub", scene->folder);
    char *aside = memory_format("%s.revoked", listed);
    assert_int_equal(rename(listed, aside), 0);
    uint64_t start_ms = clock_now_ms();
    while (transport_send(scene->listener, 7, "", 0)) {
        expect(worker, "");
        expect_nothing(scene->listener, start_ms);
    }

    struct error error = {0};
    say(worker, PEER_COORDINATOR, "after");
    while (transport_state(worker, &error) != CONNECTION_REFUSED) {
        expect_nothing(scene->listener, start_ms);
    }
    test_require_contains(error.message, "revoked");

    assert_int_equal(rename(aside, listed), 0);
    while (transport_state(worker, &error) != CONNECTION_UP) {
        expect_nothing(scene->listener, start_ms);
    }
    say(worker, PEER_COORDINATOR, "again");
    expect(scene->listener, "again");

    transport_close(worker);
    free(aside);
    free(listed);
}

static void an_address_belongs_to_one_key(void **state)
{
    struct scene *scene = *state;
    struct transport *owner = dial(scene->endpoint, &scene->client, 7);
    say(owner, PEER_COORDINATOR, "mine");
    expect(scene->listener, "mine");

    struct transport *other = dial(scene->endpoint, &scene->worker, 7);
    say(other, PEER_COORDINATOR, "no, mine");
    for (uint64_t start_ms = clock_now_ms();
         !expect_nothing(scene->listener, start_ms).forbidden;) {
    }

    say(scene->listener, 7, "results");
    expect(owner, "results");
    assert_int_equal(transport_role(scene->listener, 7), ROLE_CLIENT);
    transport_close(other);
    transport_close(owner);
}

static void keys_in_memory_serve_beside_a_private_endpoint(void **state)
{
    struct scene *scene = *state;
    struct server_keys server;
    struct peer_keys made;
    struct peer_keys handed;
    struct error error = {0};
    keys_generate(&server, &made);
    char *text = keys_format(&made);
    test_require(keys_parse(text, &handed, &error), &error);

    char *private_endpoint = memory_format("ipc://%s/socket", scene->folder);
    struct transport *listener = listen_with((struct listen_options){
        .endpoint = ":0", .keys = &server, .private_endpoint = private_endpoint});
    struct transport *local = dial(private_endpoint, NULL, 1);
    test_require(transport_await_connection(local, PATIENCE_MS, &error), &error);
    say(local, PEER_COORDINATOR, "local");
    assert_int_equal(transport_role(listener, expect(listener, "local")), ROLE_UNRESTRICTED);

    /* At the first address nothing listens, and at the second a stranger. */
    char *absent;
    int holder = hold_port(&absent);
    char *all = memory_format("%s,%s,%s", absent, scene->endpoint, zeromq_bound_endpoint(listener));
    struct transport *remote = dial(all, &handed, 2);
    test_require(transport_await_connection(remote, PATIENCE_MS, &error), &error);
    say(remote, PEER_COORDINATOR, "goodbye");
    transport_close(remote);
    assert_int_equal(transport_role(listener, expect(listener, "goodbye")), ROLE_WORKER);

    transport_close(local);
    transport_close(listener);
    close(holder);
    free(all);
    free(absent);
    free(private_endpoint);
    free(text);
}

static void an_ipc_path_replaces_only_a_dead_socket(void **state)
{
    struct scene *scene = *state;
    struct error error = {0};
    char *file = memory_format("ipc://%s/client/secret.key", scene->folder);
    assert_null(zeromq_listen(&(struct listen_options){.endpoint = file}, &error));
    test_require_contains(error.message, "not a socket");
    assert_string_equal(read_peer(scene->folder, "client").secret.text, scene->client.secret.text);

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", scene->folder);
    int dead = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(dead, (struct sockaddr *)&address, sizeof address), 0);
    close(dead);

    char *endpoint = memory_format("ipc://%s", address.sun_path);
    struct transport *live = listen_with((struct listen_options){.endpoint = endpoint});
    assert_null(zeromq_listen(&(struct listen_options){.endpoint = endpoint}, &error));
    test_require_contains(error.message, "another process listens");

    transport_close(live);
    free(endpoint);
    free(file);
}

/* A bare socket with a worker's key, which can send what the transport never would. */
static void *open_bare(void *context, const struct scene *scene, peer_id id)
{
    struct route route = {.mark = ROUTE_MARK};
    memcpy(route.peer, &id, sizeof id);
    struct key public_key = keys_public(&scene->worker.secret);

    void *bare = socket_open(context, ZMQ_DEALER);
    socket_set(bare, ZMQ_ROUTING_ID, &route, sizeof route);
    socket_set_number(bare, ZMQ_HANDSHAKE_IVL, 0);
    socket_set_key(bare, ZMQ_CURVE_SERVERKEY, &scene->worker.server);
    socket_set_key(bare, ZMQ_CURVE_PUBLICKEY, &public_key);
    socket_set_key(bare, ZMQ_CURVE_SECRETKEY, &scene->worker.secret);
    assert_int_equal(zmq_connect(bare, scene->endpoint), 0);
    return bare;
}

static void send_frames(void *bare, const char *zeros, size_t size, size_t count)
{
    for (size_t i = 1; i <= count; i++) {
        assert_true(zmq_send_const(bare, zeros, size, i < count ? ZMQ_SNDMORE : 0) >= 0);
    }
}

static void floods_are_cut_but_steady_traffic_is_not(void **state)
{
    struct scene *scene = *state;
    char *zeros = memory_allocate(TRANSPORT_INBOUND_BYTES + 1, 1);
    void *context = zmq_ctx_new();
    void *bare = open_bare(context, scene, 7);
    uint64_t start_ms = clock_now_ms();

    size_t steady_count = AUTH_THREAD_HELD_BYTES / TRANSPORT_INBOUND_BYTES + 1;
    for (size_t i = 1; i <= steady_count; i++) {
        send_frames(bare, zeros, TRANSPORT_INBOUND_BYTES + 1, 1);
        while (expect_nothing(scene->listener, start_ms).oversized < i) {
        }
    }
    send_frames(bare, zeros, 1, 3);
    while (expect_nothing(scene->listener, start_ms).malformed == 0) {
    }
    assert_int_equal(transport_counters(scene->listener).connections_cut, 0);

    send_frames(bare, zeros, 1 << 20, 4096);
    for (start_ms = clock_now_ms(); !expect_nothing(scene->listener, start_ms).connections_cut;) {
    }
    zmq_close(bare);

    struct transport *worker = dial(scene->endpoint, &scene->worker, 8);
    assert_false(transport_send(worker, PEER_COORDINATOR, zeros, TRANSPORT_INBOUND_BYTES + 1));
    say(worker, PEER_COORDINATOR, "still there?");
    expect(scene->listener, "still there?");

    transport_close(worker);
    zmq_ctx_term(context);
    free(zeros);
}

static void a_crowd_connects_at_once(void **state)
{
    struct scene *scene = *state;
    void *context = zmq_ctx_new();
    void *crowd[CROWD];
    bool was_heard[CROWD] = {false};

    for (size_t i = 0; i < CROWD; i++) {
        crowd[i] = open_bare(context, scene, i + 1);
        assert_true(socket_send(crowd[i], "here", strlen("here"), 0));
    }
    for (size_t i = 0; i < CROWD; i++) {
        peer_id from = expect(scene->listener, "here");
        assert_false(was_heard[from - 1]);
        was_heard[from - 1] = true;
    }
    assert_int_equal(transport_counters(scene->listener).connections, CROWD);

    for (size_t i = 0; i < CROWD; i++) {
        zmq_close(crowd[i]);
    }
    zmq_ctx_term(context);
}

#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, set_scene, clear_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_role_comes_from_the_key),
        SCENE_TEST(each_refusal_names_its_cause),
        cmocka_unit_test(an_absent_daemon_is_told_from_a_refusal),
        SCENE_TEST(a_connected_peer_is_revoked_and_let_in_again),
        SCENE_TEST(an_address_belongs_to_one_key),
        SCENE_TEST(keys_in_memory_serve_beside_a_private_endpoint),
        SCENE_TEST(an_ipc_path_replaces_only_a_dead_socket),
        SCENE_TEST(floods_are_cut_but_steady_traffic_is_not),
        SCENE_TEST(a_crowd_connects_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
