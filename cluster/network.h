/* Opening either end of the connection to a coordinator, with the keys that a folder holds. */
#pragma once

#include <stdbool.h>

#include "transport/zeromq/zeromq.h"

/* Holds what keys_format wrote. A worker pool sets it for its children; it outranks the folder. */
#define NETWORK_SESSION_KEYS_VARIABLE "SHEAF_SESSION_KEYS"

/* As in listen_options and connect_options. Each string is borrowed, and NULL for none. */
struct network_options {
    const char *endpoint;
    const char *keys_folder;
    bool is_insecure;

    const char *daemon_user;            /* only to connect */
    const char *group;                  /* only to listen */
    const char *private_endpoint;       /* only to listen */
    struct refusal_listener on_refusal; /* only to listen */
};

/* Starts to connect, and fails if there is no endpoint. An `id` of 0 takes a random one. */
struct transport *network_connect(const struct network_options *network, peer_id id,
                                  struct error *error);

/* One of the two endpoints must be given. */
struct transport *network_listen(const struct network_options *network, struct error *error);
