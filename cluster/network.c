#include "cluster/network.h"

#include <stdlib.h>

struct transport *network_connect(const struct network_options *network, peer_id id,
                                  struct error *error)
{
    if (!network->endpoint) {
        error_set(error, ERROR_BAD_INPUT,
                  "say where the daemon is: give --connect ENDPOINT, or set SHEAF_CONNECT");
        return NULL;
    }

    struct peer_keys keys;
    const char *inherited = getenv(NETWORK_SESSION_KEYS_VARIABLE);
    bool inherits = inherited && *inherited;
    if (inherits && !keys_parse(inherited, &keys, error)) {
        error_prefix(error, NETWORK_SESSION_KEYS_VARIABLE);
        return NULL;
    }
    if (!inherits && network->keys_folder && !keys_read_peer(network->keys_folder, &keys, error)) {
        return NULL;
    }

    struct connect_options options = {
        .endpoints = network->endpoint,
        .keys = inherits || network->keys_folder ? &keys : NULL,
        .is_insecure = network->is_insecure,
        .daemon_user = network->daemon_user,
        .id = id,
    };
    return zeromq_connect(&options, error);
}

struct transport *network_listen(const struct network_options *network, struct error *error)
{
    struct server_keys keys;
    bool has_keys = network->endpoint && network->keys_folder;
    if (has_keys && !keys_read_server(network->keys_folder, &keys, error)) {
        return NULL;
    }

    struct listen_options options = {
        .endpoint = network->endpoint,
        .keys = has_keys ? &keys : NULL,
        .is_insecure = network->is_insecure,
        .group = network->group,
        .private_endpoint = network->private_endpoint,
        .on_refusal = network->on_refusal,
    };
    return zeromq_listen(&options, error);
}
