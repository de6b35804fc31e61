/* The flags that say where a coordinator is, and how the way there is secured. */
#pragma once

#include <stdbool.h>

#include "cli/arguments.h"
#include "cli/flag.h"
#include "transport/zeromq/zeromq.h"

/* Holds what keys_format wrote. A launcher sets it for its children; it outranks --keys. */
#define NETWORK_SESSION_KEYS_VARIABLE "SHEAF_SESSION_KEYS"

extern const struct flag_group connect_flags; /* --connect, --keys, --daemon-user, --insecure */
extern const struct flag_group listen_flags;  /* --listen, --keys, --group, --insecure */

/* Its strings point into the arguments or the environment. */
struct network_flags {
    const char *endpoint;    /* --listen, or --connect or else SHEAF_CONNECT; NULL for none */
    const char *keys_folder; /* --keys or else SHEAF_KEYS; NULL for none */
    bool is_insecure;

    /* Each is NULL for none. Its variable counts only on an endpoint where it has an effect. */
    const char *group;       /* --group or else SHEAF_GROUP */
    const char *daemon_user; /* --daemon-user or else SHEAF_DAEMON_USER */
};

struct network_flags network_flags_to_connect(const struct arguments *arguments);
struct network_flags network_flags_to_listen(const struct arguments *arguments);

/* Reads the keys and starts to connect; it is an error if there is no endpoint. An `id` of 0 takes
 * a random one. A client goes on with transport_await_connection. */
struct transport *network_connect(const struct network_flags *flags, peer_id id,
                                  struct error *error);

/* Reads the keys and listens. `private_endpoint` is as in listen_options; one of the two
 * endpoints must be given. */
struct transport *network_listen(const struct network_flags *flags, const char *private_endpoint,
                                 struct error *error);
