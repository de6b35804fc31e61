#include "tests/support/test.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "daemon/metrics/metrics.h"
#include "transport/wire.h"
#include "transport/zeromq/zeromq.h"

enum {
    STUCK_MS = 400,
    PATIENCE_MS = 30 * 1000,
};

struct scene {
    struct transport *transport;
    struct dispatcher *dispatcher;
    struct metrics *metrics;
};

static int set_scene(void **state)
{
    struct error error = {0};
    struct scene *scene = memory_allocate(1, sizeof *scene);
    *state = scene;

    scene->transport = zeromq_listen(&(struct listen_options){.endpoint = ":0"}, &error);
    test_require(scene->transport != NULL, &error);
    scene->dispatcher =
        dispatcher_create(scene->transport, &(struct dispatcher_options){0}, &error);
    test_require(scene->dispatcher != NULL, &error);
    scene->metrics =
        metrics_start(&(struct metrics_options){.address = ":0", .stuck_ms = STUCK_MS}, &error);
    test_require(scene->metrics != NULL, &error);
    return 0;
}

static int clear_scene(void **state)
{
    struct scene *scene = *state;
    metrics_stop(scene->metrics);
    dispatcher_destroy(scene->dispatcher);
    transport_close(scene->transport);
    free(scene);
    return 0;
}

static bool response_holds(const struct scene *scene, const char *request, const char *part)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(metrics_port(scene->metrics)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(connection, (struct sockaddr *)&address, sizeof address), 0);
    dprintf(connection, "%s HTTP/1.0\r\n\r\n", request);

    struct buffer response = {0};
    char piece[4096];
    for (ssize_t size; (size = read(connection, piece, sizeof piece)) > 0;) {
        buffer_append(&response, piece, (size_t)size);
    }
    bool holds = strstr(buffer_string(&response), part) != NULL;
    buffer_free(&response);
    close(connection);
    return holds;
}

static void await_response(struct scene *scene, bool loop_turns, const char *request,
                           const char *part)
{
    for (uint64_t start_ms = clock_now_ms(); !response_holds(scene, request, part);) {
        assert_true(clock_now_ms() - start_ms < PATIENCE_MS);
        clock_sleep_ms(10);
        if (loop_turns) {
            dispatcher_poll(scene->dispatcher);
            struct queue queue = {.dispatcher = scene->dispatcher};
            metrics_publish(scene->metrics, &queue, scene->transport);
        }
    }
}

static void health_follows_the_loop(void **state)
{
    struct scene *scene = *state;
    assert_true(response_holds(scene, "GET /healthz", " 503 "));
    await_response(scene, true, "GET /healthz", " 200 ");

    await_response(scene, false, "GET /healthz", "stuck for");
    assert_true(response_holds(scene, "GET /healthz", " 503 "));
    assert_true(response_holds(scene, "GET /metrics", "\nsheaf_results_total 0\n"));
    await_response(scene, true, "GET /healthz", " 200 ");

    assert_true(response_holds(scene, "GET /", " 404 "));
    assert_true(response_holds(scene, "DELETE /metrics", " 405 "));
}

static void a_name_stays_within_its_label(void **state)
{
    struct scene *scene = *state;
    struct error error = {0};
    struct connect_options options = {.endpoints = zeromq_bound_endpoint(scene->transport)};
    struct transport *worker = zeromq_connect(&options, &error);
    test_require(worker && transport_await_connection(worker, PATIENCE_MS, &error), &error);

    Sheaf__Heartbeat heartbeat = SHEAF__HEARTBEAT__INIT;
    heartbeat.name = "a\"} 1\nb\\";
    heartbeat.has_phase = true;
    heartbeat.phase = SHEAF__HEARTBEAT__PHASE__PHASE_IDLE;
    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_HEARTBEAT);
    envelope.heartbeat = &heartbeat;
    assert_true(wire_send(worker, PEER_COORDINATOR, &envelope));
    assert_true(transport_send(worker, PEER_COORDINATOR, "\xff\xff", 2));

    await_response(scene, true, "GET /metrics", "{worker=\"a\\\"} 1\\nb\\\\\"} 0\n");
    await_response(scene, true, "GET /metrics", "dropped_total{reason=\"malformed\"} 1\n");
    transport_close(worker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(health_follows_the_loop, set_scene, clear_scene),
        cmocka_unit_test_setup_teardown(a_name_stays_within_its_label, set_scene, clear_scene),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
