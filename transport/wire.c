#include "transport/wire.h"

#include <string.h>

#include "proto/framing.h"

Sheaf__Envelope wire_envelope(const char *job_id, Sheaf__Envelope__BodyCase body)
{
    Sheaf__Envelope envelope = SHEAF__ENVELOPE__INIT;
    envelope.has_version = true;
    envelope.version = WIRE_VERSION;
    envelope.job_id = (char *)job_id;
    envelope.body_case = body;
    return envelope;
}

bool wire_send(struct transport *transport, peer_id to, const Sheaf__Envelope *envelope)
{
    struct buffer packed = {0};
    framing_append(&packed, &envelope->base);

    bool sent = transport_send(transport, to, packed.data, packed.size);
    buffer_free(&packed);
    return sent;
}

bool wire_signal(struct transport *transport, peer_id to, const char *job_id,
                 Sheaf__Envelope__BodyCase body)
{
    Sheaf__Signal nothing = SHEAF__SIGNAL__INIT;
    Sheaf__Envelope envelope = wire_envelope(job_id, body);
    envelope.demand = &nothing; /* the bodies are one union */
    return wire_send(transport, to, &envelope);
}

/* Reads the version alone, since the rest of another version's message may not parse. */
static uint32_t read_version(const void *bytes, size_t size)
{
    Sheaf__Versioned *message = sheaf__versioned__unpack(NULL, size, bytes);
    if (!message) {
        return WIRE_VERSION;
    }

    uint32_t version = message->has_version ? message->version : WIRE_VERSION;
    sheaf__versioned__free_unpacked(message, NULL);
    return version;
}

bool wire_is_other_version(const void *bytes, size_t size)
{
    return read_version(bytes, size) != WIRE_VERSION;
}

static bool is_whole_heartbeat(const Sheaf__Heartbeat *heartbeat)
{
    switch (heartbeat->phase) {
    case SHEAF__HEARTBEAT__PHASE__PHASE_IDLE:
    case SHEAF__HEARTBEAT__PHASE__PHASE_LOADING:
        return heartbeat->name;
    case SHEAF__HEARTBEAT__PHASE__PHASE_READY:
        return heartbeat->name && heartbeat->capacity > 0 && heartbeat->capacity <= UINT32_MAX;
    case SHEAF__HEARTBEAT__PHASE__PHASE_REFUSED:
        return heartbeat->name && heartbeat->refusal && heartbeat->refusal->code &&
               heartbeat->refusal->message;
    default:
        return false;
    }
}

static bool has_possible_samples(const Sheaf__ShardItem *item)
{
    return item->sample_count > 0 && item->sample_count <= MAX_ITEM_SAMPLES &&
           item->first_sample <= UINT32_MAX - item->sample_count;
}

static bool is_whole_shard(const Sheaf__Shard *shard)
{
    if (!shard || shard->n_items == 0) {
        return false;
    }

    for (size_t i = 0; i < shard->n_items; i++) {
        const Sheaf__ShardItem *item = shard->items[i];
        if (item->number != shard->items[0]->number + i || item->number == UINT64_MAX ||
            item->row_position >= shard->n_rows || !has_possible_samples(item)) {
            return false;
        }
    }
    return true;
}

static bool is_whole_grant(const Sheaf__Grant *grant)
{
    for (size_t i = 0; i < grant->n_leases; i++) {
        if (!is_whole_shard(grant->leases[i]->shard)) {
            return false;
        }
    }
    return true;
}

static bool is_whole(const Sheaf__Envelope *envelope)
{
    switch (envelope->body_case) {
    case SHEAF__ENVELOPE__BODY_HEARTBEAT:
        return is_whole_heartbeat(envelope->heartbeat);
    case SHEAF__ENVELOPE__BODY_REQUEST:
        return envelope->request->has_number && envelope->request->has_verb;
    case SHEAF__ENVELOPE__BODY_REPLY:
        return !envelope->reply->error ||
               (envelope->reply->error->code && envelope->reply->error->message);
    case SHEAF__ENVELOPE__BODY_LOAD:
        return envelope->job_id && envelope->load->header;
    case SHEAF__ENVELOPE__BODY_GRANT:
        return envelope->job_id && is_whole_grant(envelope->grant);
    case SHEAF__ENVELOPE__BODY_BATCH:
    case SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT:
    case SHEAF__ENVELOPE__BODY_WITHDRAWAL:
    case SHEAF__ENVELOPE__BODY_UNLOAD:
        return envelope->job_id;
    case SHEAF__ENVELOPE__BODY_DEMAND:
        return envelope->flow;
    case SHEAF__ENVELOPE__BODY_CRASH:
        return envelope->crash->peer != PEER_COORDINATOR && envelope->crash->text;
    case SHEAF__ENVELOPE__BODY_CREDIT:
    case SHEAF__ENVELOPE__BODY_DRAIN:
    case SHEAF__ENVELOPE__BODY_GOODBYE:
    case SHEAF__ENVELOPE__BODY_ABORT:
        return true;
    default:
        return false;
    }
}

Sheaf__Envelope *wire_unpack(const void *bytes, size_t size, struct error *error)
{
    Sheaf__Envelope *envelope = sheaf__envelope__unpack(NULL, size, bytes);
    if (envelope && envelope->version == WIRE_VERSION && is_whole(envelope)) {
        return envelope;
    }
    wire_free(envelope);

    uint32_t version = read_version(bytes, size);
    if (version != WIRE_VERSION) {
        error_set(error, ERROR_BAD_INPUT, "the peer speaks protocol version %u, not %d", version,
                  WIRE_VERSION);
    } else {
        error_set(error, ERROR_BAD_INPUT, "malformed message of %zu bytes", size);
    }
    return NULL;
}

void wire_free(Sheaf__Envelope *envelope)
{
    if (envelope) {
        sheaf__envelope__free_unpacked(envelope, NULL);
    }
}

bool wire_is_about(const Sheaf__Envelope *envelope, const char *job_id)
{
    return envelope->job_id && job_id && strcmp(envelope->job_id, job_id) == 0;
}

bool wire_read_error(const Sheaf__Error *sent, struct error *error)
{
    /* A whole job fails through its input, through memory, or through its host. */
    enum error_code code = ERROR_SYSTEM;
    for (enum error_code known = ERROR_OUT_OF_MEMORY; known <= ERROR_PROMPT_TOO_LONG; known++) {
        if (strcmp(sent->code, error_code_name(known)) == 0) {
            code = known;
        }
    }
    return error_set(error, code, "%s", sent->message);
}
