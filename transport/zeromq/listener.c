/* The coordinator's end. */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "transport/zeromq/auth_thread.h"
#include "transport/zeromq/peer_table.h"
#include "transport/zeromq/socket_file.h"

enum {
    /* These two count messages for each peer, whatever their size, so they are kept low. */
    SEND_QUEUE_MESSAGES = 64,
    RECEIVE_QUEUE_MESSAGES = 8,
    PENDING_CONNECTIONS = 4096,
    /* ZeroMQ closes the connection over a larger frame, without a word to us. */
    LARGEST_FRAME_BYTES = 2 * TRANSPORT_INBOUND_BYTES,
    /* A stream of messages that are all dropped must not keep the caller's loop from turning. */
    MOST_DROPS_IN_A_ROW = 256,
};

struct listener {
    struct transport transport;
    void *context;
    void *socket;
    struct auth_thread *auth;
    struct peer_table peers;
    struct transport_counters counters;
    struct endpoint bound; /* its text is empty if there is only a private one */
    gid_t group;
};

static bool send_message(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct listener *self = (struct listener *)transport;
    const struct peer_entry *entry = peer_table_find(&self->peers, to);

    return entry && auth_thread_role(self->auth, &entry->key) != ROLE_NONE &&
           socket_send(self->socket, &entry->route, sizeof entry->route, ZMQ_SNDMORE) &&
           socket_send(self->socket, bytes, size, 0);
}

/* Reads the rest of the message whose first frame, the route, is in `frame`, and leaves its last
 * frame there. False if it has any other shape than a route and one frame. */
static bool read_message(struct listener *self, zmq_msg_t *frame, struct peer_entry *sender)
{
    if (zmq_msg_size(frame) == sizeof sender->route) {
        memcpy(&sender->route, zmq_msg_data(frame), sizeof sender->route);
        memcpy(&sender->peer, sender->route.peer, sizeof sender->peer);
    }

    size_t count = 0;
    for (; zmq_msg_more(frame) && socket_receive(self->socket, frame); count++) {
        auth_thread_note_frame(self->auth, frame);
    }
    return count == 1 && sender->route.mark == ROUTE_MARK && sender->peer != PEER_COORDINATOR;
}

static bool accept_message(struct listener *self, zmq_msg_t *frame, peer_id *from)
{
    struct peer_entry sender = {.heard_ms = clock_now_ms()};
    bool is_well_formed = read_message(self, frame, &sender);
    sender.key = auth_thread_key_of(frame);
    bool is_admitted = auth_thread_identify(self->auth, frame, &sender.identity);
    sender.role = is_admitted ? auth_thread_role(self->auth, &sender.key) : ROLE_NONE;

    if (!is_admitted && sender.identity.proof == PROOF_USER) {
        self->counters.forbidden++;
        return false;
    }

    if (sender.role == ROLE_NONE) {
        /* Its next handshake tells the peer that its key was revoked. */
        auth_thread_cut(self->auth, frame);
        self->counters.forbidden++;
    } else if (!is_well_formed) {
        self->counters.malformed++;
    } else if (zmq_msg_size(frame) > TRANSPORT_INBOUND_BYTES) {
        self->counters.oversized++;
    } else if (!peer_table_record(&self->peers, &sender)) {
        self->counters.forbidden++;
    } else {
        *from = sender.peer;
        return true;
    }
    return false;
}

static bool receive_message(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct listener *self = (struct listener *)transport;
    zmq_msg_t frame;
    zmq_msg_init(&frame);

    bool is_accepted = false;
    for (size_t i = 0; !is_accepted && i < MOST_DROPS_IN_A_ROW; i++) {
        if (!socket_receive(self->socket, &frame)) {
            break;
        }
        is_accepted = accept_message(self, &frame, from);
    }

    if (is_accepted) {
        buffer_truncate(out, 0);
        buffer_append(out, zmq_msg_data(&frame), zmq_msg_size(&frame));
    }
    zmq_msg_close(&frame);
    return is_accepted;
}

static void wait_for_message(struct transport *transport, struct pollfd *others, size_t other_count,
                             uint64_t timeout_ms)
{
    struct listener *self = (struct listener *)transport;
    socket_wait(&self->socket, 1, others, other_count, timeout_ms);
}

static enum peer_role read_role(struct transport *transport, peer_id peer)
{
    struct listener *self = (struct listener *)transport;
    const struct peer_entry *entry = peer_table_find(&self->peers, peer);
    return entry ? entry->role : ROLE_NONE;
}

static struct peer_identity read_identity(struct transport *transport, peer_id peer)
{
    struct listener *self = (struct listener *)transport;
    const struct peer_entry *entry = peer_table_find(&self->peers, peer);
    assert(entry != NULL);
    return entry->identity;
}

static struct transport_counters read_counters(struct transport *transport)
{
    struct listener *self = (struct listener *)transport;
    auth_thread_count(self->auth, &self->counters);
    return self->counters;
}

static void close_listener(struct transport *transport)
{
    struct listener *self = (struct listener *)transport;

    auth_thread_stop(self->auth);
    socket_close(self->socket);
    socket_destroy_context(self->context);
    peer_table_free(&self->peers);
    free(self);
}

static const struct transport_kind listener_kind = {
    .send = send_message,
    .receive = receive_message,
    .wait = wait_for_message,
    .close = close_listener,
    .role = read_role,
    .identity = read_identity,
    .counters = read_counters,
};

/* Leaves the endpoint as it was bound. `group` may open an ipc path. */
static bool bind_endpoint(struct listener *self, struct endpoint *endpoint, gid_t group,
                          struct error *error)
{
    struct sockaddr_storage address;
    int descriptor =
        endpoint->is_ipc ? socket_file_listen(endpoint, group, PENDING_CONNECTIONS, error) : -1;
    if (endpoint->is_ipc ? descriptor < 0 : !endpoint_resolve(endpoint, &address, error)) {
        return false;
    }

    socket_set_number(self->socket, ZMQ_USE_FD, descriptor);
    socket_set_number(self->socket, ZMQ_IPV6, endpoint->is_ipv6);
    char bound[sizeof endpoint->text];
    size_t size = sizeof bound;
    if (zmq_bind(self->socket, endpoint->text) != 0 ||
        zmq_getsockopt(self->socket, ZMQ_LAST_ENDPOINT, bound, &size) != 0) {
        return error_set(error, ERROR_SYSTEM, "cannot listen on %s: %s", endpoint->text,
                         zmq_strerror(errno));
    }
    return endpoint_parse(bound, endpoint, error);
}

static bool open_socket(struct listener *self, const struct listen_options *options,
                        struct error *error)
{
    self->context = socket_create_context(error);
    if (!self->context) {
        return false;
    }
    self->socket = socket_open(self->context, ZMQ_ROUTER);
    if (!self->socket) {
        return error_set_errno(error, "opening a socket");
    }

    int64_t largest_bytes = LARGEST_FRAME_BYTES;
    socket_set(self->socket, ZMQ_MAXMSGSIZE, &largest_bytes, sizeof largest_bytes);
    socket_set_number(self->socket, ZMQ_SNDHWM, SEND_QUEUE_MESSAGES);
    socket_set_number(self->socket, ZMQ_RCVHWM, RECEIVE_QUEUE_MESSAGES);
    socket_set_number(self->socket, ZMQ_BACKLOG, PENDING_CONNECTIONS);
    socket_set_number(self->socket, ZMQ_LINGER, SOCKET_LINGER_MS);
    /* Report messages that cannot be sent, and let a peer reconnect under its own route. */
    socket_set_number(self->socket, ZMQ_ROUTER_MANDATORY, 1);
    socket_set_number(self->socket, ZMQ_ROUTER_HANDOVER, 1);

    self->auth = auth_thread_start(self->context, self->socket, options->keys, self->group,
                                   options->on_refusal, error);
    return self->auth != NULL;
}

static bool bind_private(struct listener *self, const char *text, struct error *error)
{
    struct endpoint endpoint;
    if (!endpoint_parse(text, &endpoint, error)) {
        return false;
    }
    assert(endpoint.is_ipc);
    return bind_endpoint(self, &endpoint, ACCOUNT_NO_GROUP, error);
}

static bool read_group(struct listener *self, const struct listen_options *options,
                       struct error *error)
{
    self->group = ACCOUNT_NO_GROUP;
    if (!options->group) {
        return true;
    }
    if (!self->bound.is_ipc && (options->keys || !self->bound.is_local)) {
        return error_set(
            error, ERROR_BAD_INPUT, "--group has no effect on %s, %s", self->bound.text,
            options->keys ? "where keys decide who gets in" : "which is not a loopback address");
    }
    return account_find_group(options->group, &self->group, error) ||
           error_prefix(error, "--group");
}

/* Each binding keeps the options that it was made with, so this leaves the private one plain. */
static bool bind_public(struct listener *self, const struct listen_options *options,
                        struct error *error)
{
    const struct server_keys *keys = options->keys;
    bool checks_users = !keys && self->bound.is_local;
    if (keys) {
        socket_set_number(self->socket, ZMQ_CURVE_SERVER, 1);
        socket_set_key(self->socket, ZMQ_CURVE_SECRETKEY, &keys->secret);
    }
    if (keys || checks_users) {
        socket_set(self->socket, ZMQ_ZAP_DOMAIN, "sheaf", strlen("sheaf"));
    }
    if (!bind_endpoint(self, &self->bound, self->group, error)) {
        return false;
    }

    if (keys) {
        log_write(LOG_LEVEL_INFO, "listening on %s with keys", self->bound.text);
    } else if (checks_users) {
        log_write(LOG_LEVEL_INFO, "listening on %s without keys, for this user and root%s%s",
                  self->bound.text, options->group ? ", and the group " : "",
                  options->group ? options->group : "");
    } else {
        log_write(LOG_LEVEL_WARNING, "listening on %s without keys: whoever reaches it is trusted",
                  self->bound.text);
    }
    return true;
}

struct transport *zeromq_listen(const struct listen_options *options, struct error *error)
{
    assert(options->endpoint || options->private_endpoint);
    struct listener *self = memory_allocate(1, sizeof *self);
    self->transport.kind = &listener_kind;

    bool may_leave_host = options->keys || options->is_insecure;
    bool ok = !options->endpoint ||
              (endpoint_parse(options->endpoint, &self->bound, error) &&
               socket_check_exposure(&self->bound, may_leave_host, "listen on", error));

    ok = ok && read_group(self, options, error) && open_socket(self, options, error) &&
         (!options->private_endpoint || bind_private(self, options->private_endpoint, error)) &&
         (!options->endpoint || bind_public(self, options, error));
    if (!ok) {
        close_listener(&self->transport);
        return NULL;
    }
    return &self->transport;
}

static const struct endpoint *bound_endpoint(const struct transport *listener)
{
    assert(listener->kind == &listener_kind);
    return &((const struct listener *)listener)->bound;
}

const char *zeromq_bound_endpoint(const struct transport *listener)
{
    const char *text = bound_endpoint(listener)->text;
    return text[0] == '\0' ? NULL : text;
}

char *zeromq_reachable_endpoints(const struct transport *listener)
{
    return endpoint_expand(bound_endpoint(listener));
}
