/* The thread that authenticates a listener's connections. It answers ZeroMQ's questions about
 * handshakes (ZAP, RFC 27), by the peer's key or else by its user, reads the allow-list again every
 * second, and bounds the memory that connections hold. None of that waits for the listener's loop,
 * nor the loop for the disk. Thread-safe. */
#pragma once

#include "transport/zeromq/accounts.h"
#include "transport/zeromq/socket.h"
#include "transport/zeromq/zeromq.h"

enum {
    AUTH_THREAD_HELD_BYTES = 128 << 20 /* what all TCP connections together may hold */
};

struct auth_thread;

/* Call it before the socket binds. `keys` is copied, and may be NULL. On a binding with a ZAP
 * domain and no keys, only this user, root and the members of `group` get in. */
struct auth_thread *auth_thread_start(void *context, void *socket, const struct server_keys *keys,
                                      gid_t group, struct refusal_listener listener,
                                      struct error *error);

/* Call it before the socket closes. Accepts NULL. */
void auth_thread_stop(struct auth_thread *self);

/* The key under which a frame came; empty if its endpoint asks for none. */
struct key auth_thread_key_of(const zmq_msg_t *frame);

/* Who sent the frame. False for a user who was not admitted, or a key that is not listed. */
bool auth_thread_identify(struct auth_thread *self, const zmq_msg_t *frame,
                          struct peer_identity *out);

/* What that key may do now. */
enum peer_role auth_thread_role(struct auth_thread *self, const struct key *key);

/* Every frame that came over the wire must be noted, once it has been received. */
void auth_thread_note_frame(struct auth_thread *self, const zmq_msg_t *frame);

/* Ends the connection over which the frame came. */
void auth_thread_cut(struct auth_thread *self, const zmq_msg_t *frame);

/* Fills in the counts of keys, connections and handshakes. */
void auth_thread_count(struct auth_thread *self, struct transport_counters *counters);
