#include "cluster/client/client.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "transport/wire.h"

enum {
    FIRST_CONTACT_MS = 5 * 1000,
    REPEAT_MS = 250,
    /* Repeating a chunk sooner would only crowd a slow network. */
    REPEAT_CHUNK_MS = 2 * 1000,
};

bool client_open(struct client *client, const struct network_options *network, uint64_t patience_ms,
                 struct error *error)
{
    *client = (struct client){.endpoint = network->endpoint, .patience_ms = patience_ms};
    client->transport = network_connect(network, 0, error);
    return client->transport &&
           transport_await_connection(client->transport, FIRST_CONTACT_MS, error);
}

void client_close(struct client *client)
{
    sheaf__reply__free_unpacked(client->reply, NULL);
    transport_close(client->transport);
    *client = (struct client){0};
}

Sheaf__Request client_request(Sheaf__Request__Verb verb, const char *job_id)
{
    Sheaf__Request request = SHEAF__REQUEST__INIT;
    request.has_verb = true;
    request.verb = verb;
    request.job_id = (char *)job_id;
    return request;
}

/* Keeps the next reply to the latest request, if one has arrived. Others are stale, and dropped. */
static bool take_reply(struct client *client, bool *has_arrived, struct error *error)
{
    struct buffer bytes = {0};
    peer_id sender = PEER_COORDINATOR;
    bool ok = true;
    *has_arrived = false;

    while (ok && !*has_arrived && transport_receive(client->transport, &sender, &bytes)) {
        Sheaf__Envelope *envelope = wire_unpack(bytes.data, bytes.size, error);
        ok = envelope || error_prefix(error, "%s", client->endpoint);
        if (envelope && envelope->body_case == SHEAF__ENVELOPE__BODY_REPLY &&
            envelope->reply->number == client->request_count) {
            sheaf__reply__free_unpacked(client->reply, NULL);
            client->reply = envelope->reply;
            envelope->reply = NULL;
            *has_arrived = true;
        }
        wire_free(envelope);
    }
    buffer_free(&bytes);
    return ok;
}

static bool check_silence(const struct client *client, uint64_t silent_ms, struct error *error)
{
    enum connection_state state = transport_state(client->transport, error);
    if (state == CONNECTION_REFUSED) {
        return false;
    }
    if (silent_ms < (client->was_answered ? client->patience_ms : FIRST_CONTACT_MS)) {
        return true;
    }

    if (client->was_answered) {
        return error_set(error, ERROR_SYSTEM,
                         "the daemon at %s has been silent for %" PRIu64
                         " s; run the same command again once it is back",
                         client->endpoint, silent_ms / 1000);
    }
    return state == CONNECTION_UP &&
           error_set(error, ERROR_SYSTEM,
                     "%s does not answer requests: it must be `sheaf serve` of this version, and "
                     "--keys a client's folder, not a worker's",
                     client->endpoint);
}

static uint64_t repeat_interval_ms(const Sheaf__Request *request)
{
    bool moves_chunk = request->bytes.len > 0 ||
                       request->verb == SHEAF__REQUEST__VERB__VERB_FETCH_ROWS ||
                       request->verb == SHEAF__REQUEST__VERB__VERB_FETCH_RESULTS;
    return moves_chunk ? REPEAT_CHUNK_MS : REPEAT_MS;
}

const Sheaf__Reply *client_ask(struct client *client, Sheaf__Request request, struct error *error)
{
    request.has_number = true;
    request.number = ++client->request_count;
    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_REQUEST);
    envelope.request = &request;

    uint64_t heard_ms = clock_now_ms();
    uint64_t repeat_ms = 0;
    for (;;) {
        bool has_arrived = false;
        if (!take_reply(client, &has_arrived, error)) {
            return NULL;
        }

        uint64_t now_ms = clock_now_ms();
        if (has_arrived) {
            client->was_answered = true;
            heard_ms = now_ms;
            if (!client->reply->is_pending) {
                break;
            }
        }
        if (!check_silence(client, now_ms - heard_ms, error)) {
            return NULL;
        }

        if (now_ms >= repeat_ms) {
            wire_send(client->transport, PEER_COORDINATOR, &envelope);
            repeat_ms = now_ms + repeat_interval_ms(&request);
        }
        transport_wait(client->transport, NULL, 0, repeat_ms - now_ms);
    }

    if (client->reply->error) {
        wire_read_error(client->reply->error, error);
        return NULL;
    }
    return client->reply;
}

json_t *client_status(struct client *client, const char *job_id, struct error *error)
{
    const Sheaf__Reply *reply =
        client_ask(client, client_request(SHEAF__REQUEST__VERB__VERB_STATUS, job_id), error);
    if (!reply) {
        return NULL;
    }

    const char *text = reply->status_json ? reply->status_json : "";
    json_t *status = json_parse(text, strlen(text), JSON_ALLOW_NUL, error);
    if (!status) {
        error_prefix(error, "the status from %s", client->endpoint);
    }
    return status;
}

const char *client_text(const json_t *status, const char *key)
{
    const char *text = json_string_value(json_object_get(status, key));
    return text ? text : "";
}
