/* Asking a daemon. A request is repeated until it is answered, so a lost message, or a restart of
 * the daemon, only delays the reply. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/error.h"
#include "cli/arguments.h"
#include "cli/flag.h"
#include "service.pb-c.h"
#include "transport/transport.h"

/* For a command's descriptor, beside connect_flags. */
extern const struct flag_group client_flags;

struct client {
    struct transport *transport;
    const char *endpoint;
    uint64_t patience_ms; /* for a daemon that has answered before */
    bool was_answered;

    uint64_t request_count;
    Sheaf__Reply *reply;
};

/* Fails within seconds when there is no daemon, or it refuses the key. Close `client` either way.
 */
bool client_open(struct client *client, const struct arguments *arguments, struct error *error);
void client_close(struct client *client);

/* `job_id` is borrowed, and may be NULL. */
Sheaf__Request client_request(Sheaf__Request__Verb verb, const char *job_id);

/* Gives the request the value of --priority, if that was given. */
bool client_read_priority(const struct arguments *arguments, Sheaf__Request *request,
                          struct error *error);

/* The reply lasts until the next call. A refusal is an error. */
const Sheaf__Reply *client_ask(struct client *client, Sheaf__Request request, struct error *error);

/* A new object: the status of one job or, with NULL, of all jobs and workers. */
json_t *client_status(struct client *client, const char *job_id, struct error *error);

/* A member of such an object; "" when it is absent or null. */
const char *client_text(const json_t *status, const char *key);
