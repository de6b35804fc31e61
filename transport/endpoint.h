/* Where a coordinator listens, as users write it:
 *
 *     tcp://HOST:PORT    HOST:PORT    [::1]:PORT    *:PORT    :PORT    PORT    ipc://PATH
 *
 * With no host it is loopback, and * is every interface. Parsing looks up no name, so the only
 * name that counts as loopback is "localhost". */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/error.h"

enum {
    ZEROMQ_IPC_PATH_BYTES = 107, /* the longest path of an ipc endpoint */
    ENDPOINT_HOST_BYTES = 256,
};

struct endpoint {
    bool is_ipc;
    bool is_ipv6;
    bool is_either_family; /* a name or *, as written */
    bool is_local;         /* ipc or loopback */
    bool is_wildcard;      /* every interface */
    uint16_t port;
    char place[ENDPOINT_HOST_BYTES];     /* the host without brackets, or the path */
    char text[ENDPOINT_HOST_BYTES + 16]; /* all of it, as ZeroMQ spells it */
};

bool endpoint_parse(const char *text, struct endpoint *out, struct error *error);

/* For listening: looks up a TCP endpoint's host, and puts its address in place of the name, IPv4 if
 * it has both. A name that is not found is ERROR_SYSTEM. */
bool endpoint_resolve(struct endpoint *endpoint, struct sockaddr_storage *out, struct error *error);

/* The same endpoint at another port. */
void endpoint_set_port(struct endpoint *endpoint, uint16_t port);

/* A wildcard as the address of each interface that is up, loopback last, with commas between them;
 * any other endpoint as it is. To free(). */
char *endpoint_expand(const struct endpoint *endpoint);
