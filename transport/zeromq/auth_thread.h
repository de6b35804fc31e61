/* The thread at a listener's door. It answers ZeroMQ's questions about handshakes (ZAP, RFC 27), by
 * the peer's key or else by its user, reads the allow-list again every second, and bounds the
 * memory that connections hold. None of that waits for the listener's loop, nor the loop for the
 * disk. Thread-safe. */
#pragma once

#include "transport/zeromq/accounts.h"
#include "transport/zeromq/socket.h"

enum {
    GUARD_BUDGET_BYTES = 128 << 20 /* what all TCP connections together may hold */
};

struct guard;

/* Call it before the socket binds. `keys` is copied, and may be NULL. On a binding with a ZAP
 * domain and no keys, only this user, root and the members of `group` get in. */
struct guard *guard_start(void *context, void *socket, const struct server_keys *keys, gid_t group,
                          struct error *error);

/* Call it before the socket closes. Accepts NULL. */
void guard_stop(struct guard *guard);

/* The key under which a frame came; empty if its endpoint asks for none. */
struct key guard_key_of(const zmq_msg_t *frame);

/* Whether the frame came over a connection whose user was checked, and not admitted. */
bool guard_is_from_refused_user(struct guard *guard, const zmq_msg_t *frame);

/* What that key may do now. */
enum peer_role guard_role(struct guard *guard, const struct key *key);

/* Every frame that came over the wire must be noted, once it has been received. */
void guard_note_frame(struct guard *guard, const zmq_msg_t *frame);

/* Ends the connection over which the frame came. */
void guard_cut(struct guard *guard, const zmq_msg_t *frame);

/* Fills in the counts of connections and handshakes. */
void guard_count(struct guard *guard, struct transport_counters *counters);
