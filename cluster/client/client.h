/* Requests to a daemon. A request is repeated until it is answered, so a lost message, or a restart
 * of the daemon, only delays the reply. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/error.h"
#include "cluster/network.h"
#include "service.pb-c.h"

struct client {
    struct transport *transport;
    const char *endpoint;
    uint64_t patience_ms; /* for a daemon that has answered before */
    bool was_answered;

    uint64_t request_count;
    Sheaf__Reply *reply;
};

/* Fails within seconds when there is no daemon, or it refuses the key. Close it either way. */
bool client_open(struct client *client, const struct network_options *network, uint64_t patience_ms,
                 struct error *error);
void client_close(struct client *client);

/* `job_id` is borrowed, and may be NULL. */
Sheaf__Request client_request(Sheaf__Request__Verb verb, const char *job_id);

/* The reply lasts until the next call. A refusal is an error. */
const Sheaf__Reply *client_ask(struct client *client, Sheaf__Request request, struct error *error);

/* A new object: the status of one job or, with NULL, of all jobs and workers. */
json_t *client_status(struct client *client, const char *job_id, struct error *error);

/* A text field of such an object; "" when it is absent or null. */
const char *client_text(const json_t *status, const char *key);
