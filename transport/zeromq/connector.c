/* A peer's end. ZeroMQ reconnects by itself to one address, but gives up for good after some failed
 * handshakes and would spread messages over several addresses. So the connector follows its
 * socket's events, and replaces the socket to try again or to try the next address.
 *
 * Without keys, the connector checks who owns a listener on this host before it sends or takes any
 * message. ZeroMQ would hand its queue to whoever listens next, so there each socket makes only one
 * connection, and messages are held back until that has been checked. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "transport/zeromq/address.h"
#include "transport/zeromq/socket.h"
#include "transport/zeromq/socket_file.h"

enum {
    QUEUE_MESSAGES = 64,
    CONNECT_MS = 2000,       /* how long an address has to answer */
    NEXT_ADDRESS_MS = 50,    /* the pause before another address is tried */
    AFTER_REFUSAL_MS = 1000, /* the pause before one that refused is tried again */
    LONGEST_RETRY_MS = 500,
    LOCAL_RETRY_MS = 100,
    /* Keeps ZeroMQ from reconnecting. Turning that off would also drop unread messages. */
    ENDLESS_RETRY_MS = INT32_MAX,
    /* A daemon that dies also breaks off a handshake, so once proves nothing. */
    HANG_UPS_OF_A_REFUSAL = 3,
    WATCHED_EVENTS = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                     ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL |
                     ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH,
};

#define NEVER UINT64_MAX

struct connector {
    struct transport transport;
    void *context;
    struct route route;
    bool has_keys;
    struct peer_keys keys;
    uid_t daemon_user;

    /* What it was asked to send before it knew who listens. */
    struct buffer held[QUEUE_MESSAGES];
    size_t held_count;

    struct address *addresses;
    size_t address_count;
    size_t current;

    void *socket; /* both NULL when the last attempt could not even be made */
    void *watcher;
    int descriptor;
    bool is_trusted;     /* whether messages may pass through this socket */
    uint64_t reached_ms; /* when the address accepted the connection; 0 if it has not */
    uint64_t retry_ms;
};

static void hang_up(struct connector *self)
{
    if (self->socket) {
        socket_unwatch(self->socket);
    }
    socket_close(self->watcher);
    socket_close(self->socket);
    self->watcher = NULL;
    self->socket = NULL;
    self->is_trusted = false;
}

static void configure_socket(struct connector *self, const struct address *address)
{
    /* CURVE adds a few bytes to each frame. */
    int64_t largest_bytes = TRANSPORT_MESSAGE_BYTES + UINT8_MAX;
    socket_set(self->socket, ZMQ_MAXMSGSIZE, &largest_bytes, sizeof largest_bytes);
    socket_set(self->socket, ZMQ_ROUTING_ID, &self->route, sizeof self->route);
    socket_set_number(self->socket, ZMQ_SNDHWM, QUEUE_MESSAGES);
    socket_set_number(self->socket, ZMQ_RCVHWM, QUEUE_MESSAGES);
    socket_set_number(self->socket, ZMQ_IPV6, address->endpoint.is_ipv6);
    socket_set_number(self->socket, ZMQ_CONNECT_TIMEOUT, CONNECT_MS);

    if (address->checks_owner) {
        socket_set_number(self->socket, ZMQ_RECONNECT_IVL, ENDLESS_RETRY_MS);
    } else {
        socket_set_number(self->socket, ZMQ_RECONNECT_IVL_MAX, LONGEST_RETRY_MS);
    }

    if (self->has_keys) {
        struct key public_key = keys_public(&self->keys.secret);
        socket_set_key(self->socket, ZMQ_CURVE_SERVERKEY, &self->keys.server);
        socket_set_key(self->socket, ZMQ_CURVE_PUBLICKEY, &public_key);
        socket_set_key(self->socket, ZMQ_CURVE_SECRETKEY, &self->keys.secret);
    }
}

static bool start_attempt(struct connector *self, struct error *error)
{
    const struct address *address = &self->addresses[self->current];
    const struct endpoint *endpoint = &address->endpoint;
    self->reached_ms = 0;
    self->retry_ms = NEVER;

    self->socket = socket_open(self->context, ZMQ_DEALER);
    if (self->socket) {
        configure_socket(self, address);
        self->watcher = socket_watch(self->context, self->socket, WATCHED_EVENTS);
    }
    if (self->watcher && zmq_connect(self->socket, endpoint->text) == 0) {
        self->is_trusted = !address->checks_owner;
        return true;
    }

    error_set_errno(error, "cannot connect to %s", endpoint->text);
    hang_up(self);
    self->retry_ms = clock_now_ms() + AFTER_REFUSAL_MS;
    return false;
}

static void retry_within(struct connector *self, uint64_t delay_ms)
{
    uint64_t due_ms = clock_now_ms() + delay_ms;
    if (due_ms < self->retry_ms) {
        self->retry_ms = due_ms;
    }
}

static void note_broken_handshake(struct connector *self, struct address *address,
                                  enum answer refusal)
{
    bool timed_out = clock_now_ms() - self->reached_ms >= SOCKET_HANDSHAKE_MS / 2;
    if (timed_out) {
        address->answer = ANSWER_NONE_YET;
    } else if (address->answer != ANSWER_KEY_REFUSED) {
        address->hang_ups++;
        address->answer = address->hang_ups < HANG_UPS_OF_A_REFUSAL ? ANSWER_NONE_YET : refusal;
    }
    retry_within(self, address->answer == ANSWER_NONE_YET ? NEXT_ADDRESS_MS : AFTER_REFUSAL_MS);
}

static void note_retry(struct connector *self, struct address *address)
{
    if (self->reached_ms == 0) {
        bool is_forbidden =
            address->endpoint.is_ipc && socket_file_is_forbidden(&address->endpoint);
        address->answer = is_forbidden ? ANSWER_FORBIDDEN : ANSWER_NOBODY;
        address->hang_ups = 0;
        if (self->address_count > 1) {
            bool is_last = self->current + 1 == self->address_count;
            retry_within(self, is_last ? LONGEST_RETRY_MS : NEXT_ADDRESS_MS);
        }
    }
    /* After a refusal, the time is set already. */
    if (address->checks_owner && (self->reached_ms == 0 || address->answer == ANSWER_NONE_YET)) {
        retry_within(self, LOCAL_RETRY_MS);
    }
    self->reached_ms = 0;
}

/* False if the owner cannot be found, or is a wrong one, on whom it then hangs up. */
static bool check_owner(struct connector *self, struct address *address)
{
    if (!account_of_peer(self->descriptor, &address->owner, &address->why_no_owner)) {
        return false;
    }
    address->has_owner = true;
    if (account_is_trusted_daemon(address->owner, self->daemon_user)) {
        return true;
    }

    address->answer = ANSWER_WRONG_OWNER;
    hang_up(self);
    retry_within(self, AFTER_REFUSAL_MS);
    return false;
}

static void note_connection(struct connector *self, struct address *address, int descriptor)
{
    self->descriptor = descriptor;
    self->reached_ms = clock_now_ms();
    if (address->answer == ANSWER_NOBODY || address->answer == ANSWER_FORBIDDEN) {
        address->answer = ANSWER_NONE_YET;
    }

    if (address->checks_owner) {
        check_owner(self, address);
    }
}

static void send_held(struct connector *self)
{
    for (size_t i = 0; i < self->held_count; i++) {
        socket_send(self->socket, self->held[i].data, self->held[i].size, 0);
        buffer_free(&self->held[i]);
    }
    self->held_count = 0;
}

static void note_handshake(struct connector *self, struct address *address)
{
    if (!address->checks_owner || check_owner(self, address)) {
        address->answer = ANSWER_WELCOME;
        address->hang_ups = 0;
        self->retry_ms = NEVER;
        self->is_trusted = true;
        send_held(self);
    } else if (self->socket) {
        hang_up(self);
        note_broken_handshake(self, address, ANSWER_OWNER_UNKNOWN);
    }
}

static void note_event(struct connector *self, struct socket_event event)
{
    struct address *address = &self->addresses[self->current];

    switch (event.kind) {
    case ZMQ_EVENT_CONNECTED:
        note_connection(self, address, (int)event.value);
        break;
    case ZMQ_EVENT_CONNECT_RETRIED:
        note_retry(self, address);
        break;
    case ZMQ_EVENT_HANDSHAKE_SUCCEEDED:
        note_handshake(self, address);
        break;
    case ZMQ_EVENT_HANDSHAKE_FAILED_AUTH:
        address->answer = ANSWER_KEY_REFUSED;
        retry_within(self, AFTER_REFUSAL_MS);
        break;
    case ZMQ_EVENT_DISCONNECTED:
        if (address->answer == ANSWER_WELCOME) {
            address->answer = ANSWER_NONE_YET;
            /* In case ZeroMQ has given up, as it does after a frame that it cannot read. */
            retry_within(self, SOCKET_HANDSHAKE_MS);
        }
        break;
    default:
        note_broken_handshake(self, address, ANSWER_HUNG_UP);
    }
}

static bool is_up(const struct connector *self)
{
    return self->addresses[self->current].answer == ANSWER_WELCOME;
}

static bool has_unread_message(const struct connector *self)
{
    zmq_pollitem_t item = {.socket = self->socket, .events = ZMQ_POLLIN};
    return self->is_trusted && zmq_poll(&item, 1, 0) > 0;
}

static void follow_events(struct connector *self)
{
    for (struct socket_event event; self->watcher && socket_next_event(self->watcher, &event);) {
        note_event(self, event);
    }

    /* A TCP connection has an owner only once it is accepted, and a wrong one may never answer. */
    if (self->socket && self->reached_ms != 0 && !self->is_trusted) {
        check_owner(self, &self->addresses[self->current]);
    }

    if (clock_now_ms() >= self->retry_ms && !has_unread_message(self)) {
        struct error ignored;
        hang_up(self);
        self->current = (self->current + 1) % self->address_count;

        /* A handshake shows the secret to whoever listens, who may have been a wrong owner. */
        if (self->addresses[self->current].checks_owner) {
            socket_fill_randomly(self->route.secret, sizeof self->route.secret);
        }
        start_attempt(self, &ignored);
    }
}

static bool send_message(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct connector *self = (struct connector *)transport;
    (void)to;
    if (!self->is_trusted) {
        follow_events(self);
    }
    if (self->is_trusted) {
        return socket_send(self->socket, bytes, size, 0);
    }

    if (self->held_count == QUEUE_MESSAGES) {
        return false;
    }
    buffer_append(&self->held[self->held_count++], bytes, size);
    return true;
}

static bool receive_message(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct connector *self = (struct connector *)transport;
    zmq_msg_t frame;
    zmq_msg_init(&frame);

    bool has_arrived = self->is_trusted && socket_receive(self->socket, &frame);
    if (has_arrived) {
        *from = PEER_COORDINATOR;
        buffer_truncate(out, 0);
        buffer_append(out, zmq_msg_data(&frame), zmq_msg_size(&frame));
    } else {
        follow_events(self);
    }
    zmq_msg_close(&frame);
    return has_arrived;
}

static void wait_for_message(struct transport *transport, struct pollfd *others, size_t other_count,
                             uint64_t timeout_ms)
{
    struct connector *self = (struct connector *)transport;
    follow_events(self);

    if (self->retry_ms != NEVER && timeout_ms > NEXT_ADDRESS_MS) {
        timeout_ms = NEXT_ADDRESS_MS;
    }
    void *sockets[] = {self->watcher, self->socket};
    size_t count = self->is_trusted ? ARRAY_LENGTH(sockets) : (self->watcher ? 1 : 0);
    socket_wait(sockets, count, others, other_count, timeout_ms);
}

static enum connection_state read_state(struct transport *transport, struct error *why)
{
    struct connector *self = (struct connector *)transport;
    follow_events(self);

    const struct address *telling = self->addresses;
    const struct address *open = NULL;
    for (size_t i = 0; i < self->address_count; i++) {
        const struct address *address = &self->addresses[i];
        telling = address->answer > telling->answer ? address : telling;
        open = address->answer == ANSWER_NONE_YET ? address : open;
    }

    /* One address may lead to a stranger, so its refusal counts once the others have answered. */
    return address_explain(open && !is_up(self) ? open : telling, self->has_keys, why);
}

static void close_connector(struct transport *transport)
{
    struct connector *self = (struct connector *)transport;

    if (self->socket) {
        follow_events(self);
    }
    if (self->socket && is_up(self)) {
        socket_set_number(self->socket, ZMQ_LINGER, SOCKET_LINGER_MS);
    }
    hang_up(self);
    socket_destroy_context(self->context);
    while (self->held_count > 0) {
        buffer_free(&self->held[--self->held_count]);
    }
    free(self->addresses);
    free(self);
}

static const struct transport_kind connector_kind = {
    .send = send_message,
    .receive = receive_message,
    .wait = wait_for_message,
    .close = close_connector,
    .state = read_state,
};

/* ZeroMQ looks a name up in one family only, so each family counts as an address. */
static void add_ipv6_of_name(struct connector *self)
{
    struct address address = self->addresses[self->address_count - 1];
    if (address.endpoint.is_either_family) {
        address.endpoint.is_ipv6 = true;
        self->addresses[self->address_count++] = address;
    }
}

static bool read_addresses(struct connector *self, const struct connect_options *options,
                           struct error *error)
{
    char *list = memory_copy_string(options->endpoints);
    size_t capacity = 0;
    bool ok = true;

    for (char *rest = list; ok && rest;) {
        /* A path may hold commas, so it runs to the end. */
        const char *text = strsep(&rest, strncmp(rest, "ipc:", strlen("ipc:")) == 0 ? "" : ",");
        self->addresses = memory_grow(self->addresses, &capacity, self->address_count + 2,
                                      sizeof *self->addresses);
        ok = address_read(text, options, &self->addresses[self->address_count++], error);
        add_ipv6_of_name(self);
    }
    free(list);
    return ok;
}

static bool read_daemon_user(struct connector *self, const char *name, struct error *error)
{
    self->daemon_user = geteuid();
    return !name || account_find_user(name, &self->daemon_user, error) ||
           error_prefix(error, "--daemon-user");
}

struct transport *zeromq_connect(const struct connect_options *options, struct error *error)
{
    struct connector *self = memory_allocate(1, sizeof *self);
    self->transport.kind = &connector_kind;
    if (options->keys) {
        self->has_keys = true;
        self->keys = *options->keys;
    }

    peer_id id = options->id == PEER_COORDINATOR ? zeromq_random_id() : options->id;
    self->route.mark = ROUTE_MARK;
    memcpy(self->route.peer, &id, sizeof id);
    socket_fill_randomly(self->route.secret, sizeof self->route.secret);

    if (read_addresses(self, options, error) &&
        read_daemon_user(self, options->daemon_user, error)) {
        self->context = socket_create_context(error);
    }
    if (!self->context || !start_attempt(self, error)) {
        close_connector(&self->transport);
        return NULL;
    }
    return &self->transport;
}
