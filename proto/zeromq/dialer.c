/* A peer's end. ZeroMQ reconnects by itself to one address, but gives up for good after some failed
 * handshakes and would spread messages over several addresses. So the dialer follows its socket's
 * events, and replaces the socket to try again or to try the next address. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/memory.h"
#include "proto/zeromq/socket.h"

enum {
    QUEUE_MESSAGES = 64,
    CONNECT_MS = 2000,       /* how long an address has to answer */
    NEXT_ADDRESS_MS = 50,    /* the pause before another address is tried */
    AFTER_REFUSAL_MS = 1000, /* the pause before one that refused is tried again */
    LONGEST_RETRY_MS = 500,
    /* A daemon that dies also breaks off a handshake, so once proves nothing. */
    HANG_UPS_OF_A_REFUSAL = 3,
    WATCHED_EVENTS = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                     ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL |
                     ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH,
};

#define NEVER UINT64_MAX

/* What came of the last attempt at an address, from the least telling to the most. */
enum answer {
    ANSWER_NOBODY,
    ANSWER_NONE_YET,
    ANSWER_HUNG_UP,
    ANSWER_KEY_REFUSED,
    ANSWER_WELCOME,
};

struct address {
    struct endpoint endpoint;
    enum answer answer;
    unsigned hang_ups;
};

struct dialer {
    struct transport transport;
    void *context;
    struct route route;
    bool has_keys;
    struct peer_keys keys;

    struct address *addresses;
    size_t address_count;
    size_t current;

    void *socket; /* both NULL when the last attempt could not even be made */
    void *watcher;
    uint64_t reached_ms; /* when the address accepted the connection; 0 if it has not */
    uint64_t redial_ms;
};

static void fill_randomly(void *bytes, size_t size)
{
    ssize_t filled = getrandom(bytes, size, 0);
    assert(filled == (ssize_t)size);
}

peer_id zeromq_random_id(void)
{
    peer_id id = PEER_COORDINATOR;
    while (id == PEER_COORDINATOR) {
        fill_randomly(&id, sizeof id);
    }
    return id;
}

static void hang_up(struct dialer *self)
{
    if (self->socket) {
        socket_unwatch(self->socket);
    }
    socket_close(self->watcher);
    socket_close(self->socket);
    self->watcher = NULL;
    self->socket = NULL;
}

static void configure_socket(struct dialer *self, const struct endpoint *endpoint)
{
    /* CURVE adds a few bytes to each frame. */
    int64_t largest_bytes = TRANSPORT_MESSAGE_BYTES + UINT8_MAX;
    socket_set(self->socket, ZMQ_MAXMSGSIZE, &largest_bytes, sizeof largest_bytes);
    socket_set(self->socket, ZMQ_ROUTING_ID, &self->route, sizeof self->route);
    socket_set_number(self->socket, ZMQ_SNDHWM, QUEUE_MESSAGES);
    socket_set_number(self->socket, ZMQ_RCVHWM, QUEUE_MESSAGES);
    socket_set_number(self->socket, ZMQ_IPV6, endpoint->is_ipv6);
    socket_set_number(self->socket, ZMQ_CONNECT_TIMEOUT, CONNECT_MS);
    socket_set_number(self->socket, ZMQ_RECONNECT_IVL_MAX, LONGEST_RETRY_MS);

    if (self->has_keys) {
        struct key public_key = keys_public(&self->keys.secret);
        socket_set_key(self->socket, ZMQ_CURVE_SERVERKEY, &self->keys.server);
        socket_set_key(self->socket, ZMQ_CURVE_PUBLICKEY, &public_key);
        socket_set_key(self->socket, ZMQ_CURVE_SECRETKEY, &self->keys.secret);
    }
}

static bool dial(struct dialer *self, struct error *error)
{
    const struct endpoint *endpoint = &self->addresses[self->current].endpoint;
    self->reached_ms = 0;
    self->redial_ms = NEVER;

    self->socket = socket_open(self->context, ZMQ_DEALER);
    if (self->socket) {
        configure_socket(self, endpoint);
        self->watcher = socket_watch(self->context, self->socket, WATCHED_EVENTS);
    }
    if (self->watcher && zmq_connect(self->socket, endpoint->text) == 0) {
        return true;
    }

    error_set_errno(error, "cannot connect to %s", endpoint->text);
    hang_up(self);
    self->redial_ms = clock_now_ms() + AFTER_REFUSAL_MS;
    return false;
}

static void redial_within(struct dialer *self, uint64_t delay_ms)
{
    uint64_t due_ms = clock_now_ms() + delay_ms;
    if (due_ms < self->redial_ms) {
        self->redial_ms = due_ms;
    }
}

static void note_broken_handshake(struct dialer *self, struct address *address)
{
    bool timed_out = clock_now_ms() - self->reached_ms >= SOCKET_HANDSHAKE_MS / 2;
    if (timed_out) {
        address->answer = ANSWER_NONE_YET;
    } else if (address->answer != ANSWER_KEY_REFUSED) {
        address->hang_ups++;
        address->answer =
            address->hang_ups < HANG_UPS_OF_A_REFUSAL ? ANSWER_NONE_YET : ANSWER_HUNG_UP;
    }
    redial_within(self, address->answer == ANSWER_NONE_YET ? NEXT_ADDRESS_MS : AFTER_REFUSAL_MS);
}

static void note_retry(struct dialer *self, struct address *address)
{
    if (self->reached_ms == 0) {
        address->answer = ANSWER_NOBODY;
        address->hang_ups = 0;
        if (self->address_count > 1) {
            bool is_last = self->current + 1 == self->address_count;
            redial_within(self, is_last ? LONGEST_RETRY_MS : NEXT_ADDRESS_MS);
        }
    }
    self->reached_ms = 0;
}

static void note_event(struct dialer *self, struct socket_event event)
{
    struct address *address = &self->addresses[self->current];

    switch (event.kind) {
    case ZMQ_EVENT_CONNECTED:
        self->reached_ms = clock_now_ms();
        if (address->answer == ANSWER_NOBODY) {
            address->answer = ANSWER_NONE_YET;
        }
        break;
    case ZMQ_EVENT_CONNECT_RETRIED:
        note_retry(self, address);
        break;
    case ZMQ_EVENT_HANDSHAKE_SUCCEEDED:
        address->answer = ANSWER_WELCOME;
        address->hang_ups = 0;
        self->redial_ms = NEVER;
        break;
    case ZMQ_EVENT_HANDSHAKE_FAILED_AUTH:
        address->answer = ANSWER_KEY_REFUSED;
        redial_within(self, AFTER_REFUSAL_MS);
        break;
    case ZMQ_EVENT_DISCONNECTED:
        if (address->answer == ANSWER_WELCOME) {
            address->answer = ANSWER_NONE_YET;
            /* In case ZeroMQ has given up, as it does after a frame that it cannot read. */
            redial_within(self, SOCKET_HANDSHAKE_MS);
        }
        break;
    default:
        note_broken_handshake(self, address);
    }
}

static bool is_up(const struct dialer *self)
{
    return self->addresses[self->current].answer == ANSWER_WELCOME;
}

static void follow_events(struct dialer *self)
{
    for (struct socket_event event; self->watcher && socket_next_event(self->watcher, &event);) {
        note_event(self, event);
    }

    if (clock_now_ms() >= self->redial_ms) {
        struct error ignored;
        hang_up(self);
        self->current = (self->current + 1) % self->address_count;
        dial(self, &ignored);
    }
}

static bool send_message(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct dialer *self = (struct dialer *)transport;
    (void)to;
    return self->socket && socket_send(self->socket, bytes, size, 0);
}

static bool receive_message(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct dialer *self = (struct dialer *)transport;
    zmq_msg_t frame;
    zmq_msg_init(&frame);

    bool has_arrived = self->socket && socket_receive(self->socket, &frame);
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
    struct dialer *self = (struct dialer *)transport;
    follow_events(self);

    if (self->redial_ms != NEVER && timeout_ms > NEXT_ADDRESS_MS) {
        timeout_ms = NEXT_ADDRESS_MS;
    }
    void *sockets[] = {self->socket, self->watcher};
    socket_wait(sockets, self->socket ? ARRAY_LENGTH(sockets) : 0, others, other_count, timeout_ms);
}

static enum connection_state explain(const struct address *address, bool has_keys,
                                     struct error *why)
{
    const char *place = address->endpoint.text;

    switch (address->answer) {
    case ANSWER_WELCOME:
        return CONNECTION_UP;
    case ANSWER_NOBODY:
        error_set(why, ERROR_SYSTEM, "nothing listens at %s, or its host cannot be reached", place);
        return CONNECTION_ABSENT;
    case ANSWER_KEY_REFUSED:
        error_set(why, ERROR_SYSTEM,
                  "the daemon at %s refused this key: it is not on its list, or was revoked",
                  place);
        return CONNECTION_REFUSED;
    case ANSWER_HUNG_UP:
        error_set(why, ERROR_SYSTEM, "the daemon at %s %s", place,
                  has_keys ? "broke off the handshake: these are the wrong keys for it, or it "
                             "runs without keys"
                           : "wants keys, or is not Sheaf: give --keys DIR or set SHEAF_KEYS");
        return CONNECTION_REFUSED;
    default:
        error_set(why, ERROR_SYSTEM, "no answer from %s", place);
        return CONNECTION_PENDING;
    }
}

static enum connection_state read_state(struct transport *transport, struct error *why)
{
    struct dialer *self = (struct dialer *)transport;
    follow_events(self);

    const struct address *telling = self->addresses;
    const struct address *open = NULL;
    for (size_t i = 0; i < self->address_count; i++) {
        const struct address *address = &self->addresses[i];
        telling = address->answer > telling->answer ? address : telling;
        open = address->answer == ANSWER_NONE_YET ? address : open;
    }

    /* One address may lead to a stranger, so its refusal counts once the others have answered. */
    return explain(open && !is_up(self) ? open : telling, self->has_keys, why);
}

static void close_dialer(struct transport *transport)
{
    struct dialer *self = (struct dialer *)transport;

    if (self->socket) {
        follow_events(self);
    }
    if (self->socket && is_up(self)) {
        socket_set_number(self->socket, ZMQ_LINGER, SOCKET_LINGER_MS);
    }
    hang_up(self);
    socket_destroy_context(self->context);
    free(self->addresses);
    free(self);
}

static const struct transport_kind dialer_kind = {
    .send = send_message,
    .receive = receive_message,
    .wait = wait_for_message,
    .close = close_dialer,
    .state = read_state,
};

static bool read_address(const char *text, bool may_leave_host, struct address *out,
                         struct error *error)
{
    *out = (struct address){.answer = ANSWER_NONE_YET};
    if (!endpoint_parse(text, &out->endpoint, error)) {
        return false;
    }
    if (!out->endpoint.is_ipc && out->endpoint.port == 0) {
        return error_set(error, ERROR_BAD_INPUT,
                         "cannot connect to %s: give the port that the daemon logged", text);
    }
    return socket_check_exposure(&out->endpoint, may_leave_host, "connect to", error);
}

/* ZeroMQ looks a name up in one family only, so each family counts as an address. */
static void add_ipv6_of_name(struct dialer *self)
{
    struct address address = self->addresses[self->address_count - 1];
    if (address.endpoint.is_either_family) {
        address.endpoint.is_ipv6 = true;
        self->addresses[self->address_count++] = address;
    }
}

static bool read_addresses(struct dialer *self, const struct connect_options *options,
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
        ok = read_address(text, options->keys || options->is_insecure,
                          &self->addresses[self->address_count++], error);
        add_ipv6_of_name(self);
    }
    free(list);
    return ok;
}

struct transport *zeromq_connect(const struct connect_options *options, struct error *error)
{
    struct dialer *self = memory_allocate(1, sizeof *self);
    self->transport.kind = &dialer_kind;
    if (options->keys) {
        self->has_keys = true;
        self->keys = *options->keys;
    }

    peer_id id = options->id == PEER_COORDINATOR ? zeromq_random_id() : options->id;
    self->route.mark = ROUTE_MARK;
    memcpy(self->route.peer, &id, sizeof id);
    fill_randomly(self->route.secret, sizeof self->route.secret);

    if (read_addresses(self, options, error)) {
        self->context = socket_create_context(error);
    }
    if (!self->context || !dial(self, error)) {
        close_dialer(&self->transport);
        return NULL;
    }
    return &self->transport;
}
