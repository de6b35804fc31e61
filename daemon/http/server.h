/* OpenAI's API over HTTP, with a thread for each connection. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "daemon/http/site.h"

struct http_options {
    const char *address; /* HOST:PORT, as in transport/endpoint.h; port 0 takes any free one */

    /* Beyond loopback it needs these two, or else a proxy that provides TLS. */
    const char *certificate_file;
    const char *key_file;
    bool is_behind_proxy;

    struct http_site site; /* what it points to is borrowed */
};

struct http_server;

/* Logs "HTTP API on http://HOST:PORT/v1". */
struct http_server *http_server_start(const struct http_options *options, struct error *error);

/* Call it on every turn of the loop. It never waits. Accepts NULL. */
void http_server_poll(struct http_server *server);

/* Close the site's loop calls first, since this waits for the requests under way. False if a thread
 * is still at work: then end the process without releasing the site. Accepts NULL. */
bool http_server_stop(struct http_server *server);
