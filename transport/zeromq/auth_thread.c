#include "transport/zeromq/auth_thread.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "transport/zeromq/allow_list.h"
#include "transport/zeromq/connections.h"

#define HANDSHAKE_PROPERTY "Handshake"

enum {
    CHECK_MS = 100,
    REREAD_MS = 1000,
    WARNING_MS = 10 * 1000, /* a stranger must not be able to fill the log */
    CURVE_OVERHEAD_BYTES = 33,
    SHORT_HEADER_BYTES = 2, /* of a frame of up to 255 bytes */
    LONG_HEADER_BYTES = 9,
    WATCHED_EVENTS = ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_ACCEPT_FAILED | ZMQ_EVENT_DISCONNECTED |
                     ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                     ZMQ_EVENT_HANDSHAKE_FAILED_AUTH,
};

enum request_frame {
    REQUEST_VERSION,
    REQUEST_ID,
    REQUEST_DOMAIN,
    REQUEST_ADDRESS,
    REQUEST_ROUTE,
    REQUEST_MECHANISM,
    REQUEST_KEY,
    REQUEST_FRAMES,
};

struct auth_thread {
    void *socket;
    pthread_t thread;
    bool is_running;
    int stop_fd;

    /* The thread's own. */
    void *requests;
    struct server_keys keys;
    char *folder;
    gid_t group;
    struct refusal_listener listener;
    uint64_t handshakes; /* those without keys that were answered */
    uint64_t reread_ms;
    uint64_t next_warning_ms;

    pthread_mutex_t lock; /* over the rest */
    void *watcher;
    struct allow_list allowed;
    struct connections connections;
    uint64_t handshakes_failed;
    uint64_t connections_cut;
    bool has_reached_file_limit; /* since the last check */
};

static bool may_warn(struct auth_thread *self)
{
    uint64_t now_ms = clock_now_ms();
    if (now_ms < self->next_warning_ms) {
        return false;
    }
    self->next_warning_ms = now_ms + WARNING_MS;
    return true;
}

static void report_refusal(struct auth_thread *self, enum peer_proof proof, const char *name,
                           const struct error *refusal)
{
    if (!may_warn(self)) {
        return;
    }
    log_write(LOG_LEVEL_WARNING, "refused %s", refusal->message);

    struct peer_identity peer = {.proof = proof};
    snprintf(peer.name, sizeof peer.name, "%s", name);
    if (self->listener.hear) {
        self->listener.hear(self->listener.context, &peer, refusal->message);
    }
}

static void reread_keys(struct auth_thread *self)
{
    struct allow_list fresh = allow_list_read(&self->keys);
    self->reread_ms = clock_now_ms() + REREAD_MS;

    /* Running out of descriptors must neither shut out every key, nor put off a revocation. */
    if (fresh.lacked_descriptors && hash_equal(fresh.stamp, self->allowed.stamp)) {
        allow_list_free(&fresh);
        return;
    }

    pthread_mutex_lock(&self->lock);
    struct allow_list old = self->allowed;
    self->allowed = fresh;
    pthread_mutex_unlock(&self->lock);

    if (fresh.flaw.code != ERROR_NONE && strcmp(fresh.flaw.message, old.flaw.message) != 0) {
        log_write(LOG_LEVEL_WARNING, "ignoring a key: %s", fresh.flaw.message);
    }
    if (self->is_running && fresh.count != old.count) {
        log_write(LOG_LEVEL_INFO, "the number of keys listed in %s is now %zu", self->folder,
                  fresh.count);
    }
    allow_list_free(&old);
}

enum peer_role auth_thread_role(struct auth_thread *self, const struct key *key)
{
    if (key->text[0] == '\0') {
        return ROLE_UNRESTRICTED;
    }

    pthread_mutex_lock(&self->lock);
    const struct allowed_key *listed = allow_list_find(&self->allowed, key);
    enum peer_role role = listed ? listed->role : ROLE_NONE;
    pthread_mutex_unlock(&self->lock);
    return role;
}

static bool admits(struct auth_thread *self, const struct key *key)
{
    /* A key that was made a moment ago should work at once. */
    bool list_is_fresh = clock_now_ms() + REREAD_MS < self->reread_ms + CHECK_MS;
    if (auth_thread_role(self, key) == ROLE_NONE && !list_is_fresh) {
        reread_keys(self);
    }
    return key->text[0] != '\0' && auth_thread_role(self, key) != ROLE_NONE;
}

/* Needs the lock, which is also what lets two threads share the watcher. */
static void follow_events(struct auth_thread *self)
{
    for (struct socket_event event; socket_next_event(self->watcher, &event);) {
        if (event.kind == ZMQ_EVENT_ACCEPTED) {
            connections_open(&self->connections, (int)event.value);
        } else if (event.kind == ZMQ_EVENT_DISCONNECTED) {
            connections_close(&self->connections, (int)event.value);
        } else if (event.kind == ZMQ_EVENT_ACCEPT_FAILED) {
            self->has_reached_file_limit |= event.value == ENFILE || event.value == EMFILE;
        } else {
            self->handshakes_failed++;
        }
    }
}

static bool check_user(const struct auth_thread *self, int descriptor, struct account_name *name,
                       struct error *error)
{
    uid_t user;
    if (!account_of_peer(descriptor, &user, error)) {
        return error_prefix(error, "a connection whose user is unknown");
    }
    *name = account_name(user);
    return account_is_own_or_root(user) || account_is_member(descriptor, user, self->group) ||
           error_set(error, ERROR_BAD_INPUT,
                     "the user %s, who neither started this daemon nor is in its --group",
                     name->text);
}

/* A request does not say which connection it is about, but that one has been accepted, and waits
 * for the answer. So it is among these, and its socket is still its own. */
static void check_new_connections(struct auth_thread *self)
{
    pthread_mutex_lock(&self->lock);
    follow_events(self);

    for (int descriptor; (descriptor = connections_take_new(&self->connections)) >= 0;) {
        pthread_mutex_unlock(&self->lock);
        struct error refusal;
        struct account_name user = {0};
        bool is_admitted = check_user(self, descriptor, &user, &refusal);
        if (!is_admitted) {
            report_refusal(self, PROOF_USER, user.text, &refusal);
        }
        pthread_mutex_lock(&self->lock);

        if (is_admitted) {
            connections_admit(&self->connections, descriptor, user, self->handshakes + 1);
        } else {
            connections_refuse(&self->connections, descriptor);
        }
    }
    pthread_mutex_unlock(&self->lock);
}

/* After version and id: a status, its text, and the user id and further properties that ZeroMQ then
 * attaches to each of the connection's frames. */
static void reply(struct auth_thread *self, zmq_msg_t *request, bool is_admitted, const char *user,
                  const struct buffer *properties)
{
    const char *status = is_admitted ? "200" : "400";
    zmq_msg_send(&request[REQUEST_VERSION], self->requests, ZMQ_SNDMORE);
    zmq_msg_send(&request[REQUEST_ID], self->requests, ZMQ_SNDMORE);
    socket_send(self->requests, status, strlen(status), ZMQ_SNDMORE);
    socket_send(self->requests, "", 0, ZMQ_SNDMORE);
    socket_send(self->requests, user, strlen(user), ZMQ_SNDMORE);
    socket_send(self->requests, buffer_string(properties), properties->size, 0);
}

static void answer_by_key(struct auth_thread *self, zmq_msg_t *request)
{
    struct key key = {0};
    zmq_z85_encode(key.text, zmq_msg_data(&request[REQUEST_KEY]), KEY_BYTES);

    bool is_admitted = admits(self, &key);
    if (!is_admitted) {
        struct error refusal;
        error_set(&refusal, ERROR_BAD_INPUT, "the key %s from %.*s, as it is not listed", key.text,
                  (int)zmq_msg_size(&request[REQUEST_ADDRESS]),
                  (const char *)zmq_msg_data(&request[REQUEST_ADDRESS]));
        report_refusal(self, PROOF_KEY, "", &refusal);
    }
    reply(self, request, is_admitted, key.text, &(struct buffer){0});
}

static void append_property(struct buffer *out, const char *name, const char *value)
{
    uint32_t value_size = htonl((uint32_t)strlen(value));
    buffer_append_byte(out, (char)strlen(name));
    buffer_append_string(out, name);
    buffer_append(out, &value_size, sizeof value_size);
    buffer_append_string(out, value);
}

/* A refused user's connection is cut by now, and the handshake's number marks what it has sent. */
static void answer_by_user(struct auth_thread *self, zmq_msg_t *request)
{
    check_new_connections(self);

    struct buffer properties = {0};
    char *number = memory_format("%" PRIu64, ++self->handshakes);
    append_property(&properties, HANDSHAKE_PROPERTY, number);

    /* ZeroMQ marks frames with their descriptor only if it could read the peer's address. */
    bool has_address = zmq_msg_size(&request[REQUEST_ADDRESS]) > 0;
    reply(self, request, has_address, "", &properties);
    buffer_free(&properties);
    free(number);
}

static bool answer_next_request(struct auth_thread *self)
{
    zmq_msg_t request[REQUEST_FRAMES];
    for (size_t i = 0; i < REQUEST_FRAMES; i++) {
        zmq_msg_init(&request[i]);
    }

    bool has_arrived = socket_receive(self->requests, &request[0]);
    if (has_arrived) {
        for (size_t i = 1; i < REQUEST_FRAMES && zmq_msg_more(&request[i - 1]); i++) {
            socket_receive(self->requests, &request[i]);
        }
        if (zmq_msg_size(&request[REQUEST_KEY]) == KEY_BYTES) {
            answer_by_key(self, request);
        } else {
            answer_by_user(self, request);
        }
    }

    for (size_t i = 0; i < REQUEST_FRAMES; i++) {
        zmq_msg_close(&request[i]);
    }
    return has_arrived;
}

static void check_limits(struct auth_thread *self)
{
    pthread_mutex_lock(&self->lock);
    follow_events(self);
    size_t cut = connections_enforce(&self->connections, AUTH_THREAD_HELD_BYTES);
    self->connections_cut += cut;
    bool has_reached_file_limit = self->has_reached_file_limit;
    self->has_reached_file_limit = false;
    pthread_mutex_unlock(&self->lock);

    if (has_reached_file_limit && may_warn(self)) {
        log_write(LOG_LEVEL_WARNING, "taking no more connections: at the limit of open files");
    }
    if (cut > 0 && may_warn(self)) {
        log_write(LOG_LEVEL_WARNING, "unread messages exceed %d MiB; connections cut: %zu",
                  AUTH_THREAD_HELD_BYTES >> 20, cut);
    }
    if (self->folder && clock_now_ms() >= self->reread_ms) {
        reread_keys(self);
    }
}

static void *run(void *argument)
{
    struct auth_thread *self = argument;
    struct pollfd stop = {.fd = self->stop_fd};
    uint64_t check_ms = 0;

    while (!stop.revents) {
        if (clock_now_ms() >= check_ms) {
            check_limits(self);
            check_ms = clock_now_ms() + CHECK_MS;
        }
        bool was_asked = answer_next_request(self);
        socket_wait(&self->requests, 1, &stop, 1, was_asked ? 0 : CHECK_MS);
    }
    return NULL;
}

struct key auth_thread_key_of(const zmq_msg_t *frame)
{
    struct key key = {0};
    const char *user = zmq_msg_gets(frame, "User-Id");
    snprintf(key.text, sizeof key.text, "%s", user ? user : "");
    return key;
}

bool auth_thread_identify(struct auth_thread *self, const zmq_msg_t *frame,
                          struct peer_identity *out)
{
    struct key key = auth_thread_key_of(frame);
    const char *handshake = zmq_msg_gets(frame, HANDSHAKE_PROPERTY);
    *out = (struct peer_identity){.proof = PROOF_NONE};
    bool is_admitted = true;

    pthread_mutex_lock(&self->lock);
    if (key.text[0] != '\0') {
        const struct allowed_key *listed = allow_list_find(&self->allowed, &key);
        is_admitted = listed != NULL;
        *out = listed ? listed->identity : (struct peer_identity){.proof = PROOF_KEY};
    } else if (handshake) {
        const struct account_name *user = connections_user(
            &self->connections, zmq_msg_get(frame, ZMQ_SRCFD), strtoull(handshake, NULL, 10));
        is_admitted = user != NULL;
        out->proof = PROOF_USER;
        snprintf(out->name, sizeof out->name, "%s", user ? user->text : "");
    }
    pthread_mutex_unlock(&self->lock);
    return is_admitted;
}

void auth_thread_note_frame(struct auth_thread *self, const zmq_msg_t *frame)
{
    bool is_encrypted = auth_thread_key_of(frame).text[0] != '\0';
    size_t size = zmq_msg_size(frame) + (is_encrypted ? CURVE_OVERHEAD_BYTES : 0);
    size += size <= UINT8_MAX ? SHORT_HEADER_BYTES : LONG_HEADER_BYTES;

    pthread_mutex_lock(&self->lock);
    /* A connection's first frames may arrive before the thread has heard of it. */
    follow_events(self);
    connections_deliver(&self->connections, zmq_msg_get(frame, ZMQ_SRCFD), size);
    pthread_mutex_unlock(&self->lock);
}

void auth_thread_cut(struct auth_thread *self, const zmq_msg_t *frame)
{
    pthread_mutex_lock(&self->lock);
    connections_cut(&self->connections, zmq_msg_get(frame, ZMQ_SRCFD));
    pthread_mutex_unlock(&self->lock);
}

void auth_thread_count(struct auth_thread *self, struct transport_counters *counters)
{
    pthread_mutex_lock(&self->lock);
    follow_events(self);
    counters->client_keys = 0;
    for (size_t i = 0; i < self->allowed.count; i++) {
        counters->client_keys += self->allowed.keys[i].role != ROLE_WORKER;
    }
    counters->connections = self->connections.open_count;
    counters->handshakes_failed = self->handshakes_failed;
    counters->connections_cut = self->connections_cut;
    pthread_mutex_unlock(&self->lock);
}

/* Failure sets errno. */
static bool start_thread(struct auth_thread *self)
{
    self->is_running = true;
    if (!thread_start_without_signals(&self->thread, run, self)) {
        self->is_running = false;
        return false;
    }
    return true;
}

struct auth_thread *auth_thread_start(void *context, void *socket, const struct server_keys *keys,
                                      gid_t group, struct refusal_listener listener,
                                      struct error *error)
{
    struct auth_thread *self = memory_allocate(1, sizeof *self);
    pthread_mutex_init(&self->lock, NULL);
    self->socket = socket;
    self->group = group;
    self->listener = listener;
    if (keys) {
        self->folder = keys->folder ? memory_copy_string(keys->folder) : NULL;
        self->keys = (struct server_keys){.folder = self->folder, .worker = keys->worker};
        reread_keys(self);
    }

    self->stop_fd = eventfd(0, EFD_CLOEXEC);
    self->requests = socket_open(context, ZMQ_REP);
    self->watcher = socket_watch(context, socket, WATCHED_EVENTS);

    if (self->stop_fd < 0 || !self->requests || !self->watcher ||
        zmq_bind(self->requests, "inproc://zeromq.zap.01") != 0 || !start_thread(self)) {
        error_set_errno(error, "starting the thread that checks keys");
        auth_thread_stop(self);
        return NULL;
    }
    return self;
}

void auth_thread_stop(struct auth_thread *self)
{
    if (!self) {
        return;
    }

    if (self->is_running) {
        eventfd_write(self->stop_fd, 1);
        pthread_join(self->thread, NULL);
    }
    if (self->stop_fd >= 0) {
        close(self->stop_fd);
    }
    socket_unwatch(self->socket);
    socket_close(self->watcher);
    socket_close(self->requests);

    connections_free(&self->connections);
    allow_list_free(&self->allowed);
    pthread_mutex_destroy(&self->lock);
    free(self->folder);
    free(self);
}
