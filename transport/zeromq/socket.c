#include "transport/zeromq/socket.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/memory.h"
#include "transport/zeromq/file_limit.h"

enum {
    MOST_WAITED_SOCKETS = 2,
    KEEPALIVE_SECONDS = 10,
    /* A connection whose packets go unanswered for so long is closed. */
    DEAD_NETWORK_MS = 20 * 1000,
};

void socket_fill_randomly(void *bytes, size_t size)
{
    ssize_t filled = getrandom(bytes, size, 0);
    assert(filled == (ssize_t)size);
}

peer_id zeromq_random_id(void)
{
    peer_id id = PEER_COORDINATOR;
    while (id == PEER_COORDINATOR) {
        socket_fill_randomly(&id, sizeof id);
    }
    return id;
}

bool socket_check_exposure(const struct endpoint *endpoint, bool is_allowed, const char *action,
                           struct error *error)
{
    if (endpoint->is_local || is_allowed) {
        return true;
    }
    return error_set(error, ERROR_BAD_INPUT,
                     "refusing to %s %s without keys, as it is not a loopback address: give "
                     "--keys DIR (sheaf keygen makes them), or --insecure if you trust everyone "
                     "on that network",
                     action, endpoint->text);
}

void *socket_create_context(struct error *error)
{
    file_limit_raise();

    void *context = zmq_ctx_new();
    if (!context) {
        error_set_errno(error, "starting ZeroMQ");
    }
    return context;
}

void socket_destroy_context(void *context)
{
    while (context && zmq_ctx_term(context) != 0 && errno == EINTR) {
        /* A signal broke in. */
    }
}

void socket_set(void *socket, int option, const void *value, size_t size)
{
    int status = zmq_setsockopt(socket, option, value, size);
    assert(status == 0);
}

void socket_set_number(void *socket, int option, int value)
{
    socket_set(socket, option, &value, sizeof value);
}

void socket_set_key(void *socket, int option, const struct key *key)
{
    socket_set(socket, option, key->text, sizeof key->text);
}

/* ZMQ_HEARTBEAT_* stays off: with a full receive queue, it aborts the process. */
void *socket_open(void *context, int type)
{
    void *socket = zmq_socket(context, type);
    if (socket) {
        socket_set_number(socket, ZMQ_LINGER, 0);
        socket_set_number(socket, ZMQ_HANDSHAKE_IVL, SOCKET_HANDSHAKE_MS);
        socket_set_number(socket, ZMQ_TCP_KEEPALIVE, 1);
        socket_set_number(socket, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_SECONDS);
        socket_set_number(socket, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_SECONDS);
        socket_set_number(socket, ZMQ_TCP_MAXRT, DEAD_NETWORK_MS);
    }
    return socket;
}

void socket_close(void *socket)
{
    if (socket) {
        zmq_close(socket);
    }
}

bool socket_send(void *socket, const void *bytes, size_t size, int flags)
{
    return TEMP_FAILURE_RETRY(zmq_send(socket, bytes, size, flags | ZMQ_DONTWAIT)) >= 0;
}

bool socket_receive(void *socket, zmq_msg_t *frame)
{
    return TEMP_FAILURE_RETRY(zmq_msg_recv(frame, socket, ZMQ_DONTWAIT)) >= 0;
}

void socket_wait(void *const *sockets, size_t socket_count, struct pollfd *others,
                 size_t other_count, uint64_t timeout_ms)
{
    assert(socket_count <= MOST_WAITED_SOCKETS);
    zmq_pollitem_t items[TRANSPORT_WAIT_DESCRIPTORS + MOST_WAITED_SOCKETS];
    int count = 0;

    for (size_t i = 0; i < other_count; i++) {
        items[count++] = (zmq_pollitem_t){.fd = others[i].fd, .events = ZMQ_POLLIN};
    }
    for (size_t i = 0; i < socket_count; i++) {
        items[count++] = (zmq_pollitem_t){.socket = sockets[i], .events = ZMQ_POLLIN};
    }

    zmq_poll(items, count, timeout_ms < INT_MAX ? (long)timeout_ms : INT_MAX);

    for (size_t i = 0; i < other_count; i++) {
        others[i].revents = items[i].revents ? POLLIN : 0;
    }
}

void *socket_watch(void *context, void *socket, int events)
{
    void *watcher = socket_open(context, ZMQ_PAIR);
    if (!watcher) {
        return NULL;
    }

    /* A full queue of events would block ZeroMQ's thread. */
    socket_set_number(watcher, ZMQ_RCVHWM, 0);
    char *name = memory_format("inproc://events-%llx", (unsigned long long)zeromq_random_id());
    if (zmq_socket_monitor(socket, name, events) != 0 || zmq_connect(watcher, name) != 0) {
        socket_unwatch(socket);
        zmq_close(watcher);
        watcher = NULL;
    }
    free(name);
    return watcher;
}

void socket_unwatch(void *socket)
{
    zmq_socket_monitor(socket, NULL, 0);
}

bool socket_next_event(void *watcher, struct socket_event *out)
{
    zmq_msg_t frame;
    zmq_msg_init(&frame);

    bool has_arrived = socket_receive(watcher, &frame);
    if (has_arrived) {
        const char *bytes = zmq_msg_data(&frame);
        memcpy(&out->kind, bytes, sizeof out->kind);
        memcpy(&out->value, bytes + sizeof out->kind, sizeof out->value);
        /* The second frame names the endpoint. */
        socket_receive(watcher, &frame);
    }
    zmq_msg_close(&frame);
    return has_arrived;
}
