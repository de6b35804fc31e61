/* Packing and unpacking the messages of wire.proto. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"
#include "proto/transport.h"
#include "wire.pb-c.h"

enum {
    /* Rises with any change that an older peer would misread. */
    WIRE_VERSION = 1,
    WIRE_HEARTBEAT_MS = 1000,
};

/* An envelope of this version, for the caller to give a body. It borrows `job_id`. */
Sheaf__Envelope wire_envelope(const char *job_id, Sheaf__Envelope__BodyCase body);

/* Appends any protobuf message to `out`. */
void wire_pack(const ProtobufCMessage *message, struct buffer *out);

/* Packs and sends; false when the transport dropped it. */
bool wire_send(struct transport *transport, peer_id to, const Sheaf__Envelope *envelope);

/* Fails for another version, and for anything malformed. In what it returns, the body has every
 * part that its reader needs, and a shard's items are consecutive and point at its own rows. */
Sheaf__Envelope *wire_unpack(const void *bytes, size_t size, struct error *error);

/* Accepts NULL. */
void wire_free(Sheaf__Envelope *envelope);

/* Whether the envelope is about that job; false if either names none. */
bool wire_is_about(const Sheaf__Envelope *envelope, const char *job_id);

/* Turns an error that a peer sent into one of ours. Returns false, as error_set does. */
bool wire_read_error(const Sheaf__Error *sent, struct error *error);
