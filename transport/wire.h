/* Packing and unpacking the messages of wire.proto. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "proto/limits.h"
#include "transport/transport.h"
#include "wire.pb-c.h"

enum {
    /* Rises with any change that an older peer would misread. */
    WIRE_VERSION = 1,
    WIRE_HEARTBEAT_MS = 1000,
    WIRE_LEASE_MS = 15 * 1000, /* unless a Load says otherwise */
};

/* An envelope of this version, for the caller to give a body. It borrows `job_id`. */
Sheaf__Envelope wire_envelope(const char *job_id, Sheaf__Envelope__BodyCase body);

/* Packs and sends; false when the transport dropped it. */
bool wire_send(struct transport *transport, peer_id to, const Sheaf__Envelope *envelope);

/* Sends a body that is a Signal; `job_id` may be NULL. */
bool wire_signal(struct transport *transport, peer_id to, const char *job_id,
                 Sheaf__Envelope__BodyCase body);

/* Whether a message that wire_unpack refused is of another version. A coordinator answers such a
 * message with the signal `other_version`, and its peer then reports both versions. */
bool wire_is_other_version(const void *bytes, size_t size);

/* Fails for another version, and for anything malformed. In what it returns, the body has every
 * part that its reader needs, and a shard's items are consecutive, point at its own rows, and ask
 * for a number of samples that a search could give. */
Sheaf__Envelope *wire_unpack(const void *bytes, size_t size, struct error *error);

/* Accepts NULL. */
void wire_free(Sheaf__Envelope *envelope);

/* Whether the envelope is about that job; false if either names none. */
bool wire_is_about(const Sheaf__Envelope *envelope, const char *job_id);

/* Turns an error that a peer sent into one of ours. Returns false, as error_set does. */
bool wire_read_error(const Sheaf__Error *sent, struct error *error);
