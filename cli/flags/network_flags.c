#include "cli/flags/network_flags.h"

#include <stdlib.h>

#include "base/memory.h"

static const struct flag connecting[] = {
    {"connect", "ENDPOINT",
     "where the daemon listens: HOST:PORT or ipc://PATH (default: $SHEAF_CONNECT)"},
    {"keys", "DIR", "a client's or worker's folder from sheaf keygen (default: $SHEAF_KEYS)"},
    {"insecure", NULL, "allow an address other than loopback without keys"},
};

static const struct flag listening[] = {
    {"listen", "ENDPOINT",
     "where to listen: HOST:PORT or ipc://PATH; a PORT alone is loopback, and port 0 any free one"},
    {"keys", "DIR", "the server's folder from sheaf keygen (default: $SHEAF_KEYS)"},
    {"insecure", NULL, "allow an address other than loopback without keys"},
};

const struct flag_group connect_flags = {
    .title = "Network flags", .flags = connecting, .count = ARRAY_LENGTH(connecting)};

const struct flag_group listen_flags = {
    .title = "Network flags", .flags = listening, .count = ARRAY_LENGTH(listening)};

static const char *unless_empty(const char *text)
{
    return text && *text != '\0' ? text : NULL;
}

/* An empty flag sets the variable aside. */
static const char *flag_or_variable(const struct arguments *arguments, const char *flag,
                                    const char *variable)
{
    const char *given = arguments_text(arguments, flag);
    return unless_empty(given ? given : getenv(variable));
}

static struct network_flags read_flags(const struct arguments *arguments, const char *endpoint)
{
    return (struct network_flags){
        .endpoint = endpoint,
        .keys_folder = flag_or_variable(arguments, "keys", "SHEAF_KEYS"),
        .is_insecure = arguments_switch(arguments, "insecure"),
    };
}

struct network_flags network_flags_to_connect(const struct arguments *arguments)
{
    return read_flags(arguments, flag_or_variable(arguments, "connect", "SHEAF_CONNECT"));
}

struct network_flags network_flags_to_listen(const struct arguments *arguments)
{
    return read_flags(arguments, arguments_text(arguments, "listen"));
}

struct transport *network_connect(const struct network_flags *flags, peer_id id,
                                  struct error *error)
{
    if (!flags->endpoint) {
        error_set(error, ERROR_BAD_INPUT,
                  "say where the daemon is: give --connect ENDPOINT, or set SHEAF_CONNECT");
        return NULL;
    }

    struct peer_keys keys;
    const char *handed_down = unless_empty(getenv(NETWORK_SESSION_KEYS_VARIABLE));
    if (handed_down && !keys_parse(handed_down, &keys, error)) {
        error_prefix(error, NETWORK_SESSION_KEYS_VARIABLE);
        return NULL;
    }
    if (!handed_down && flags->keys_folder && !keys_read_peer(flags->keys_folder, &keys, error)) {
        return NULL;
    }

    struct connect_options options = {
        .endpoints = flags->endpoint,
        .keys = handed_down || flags->keys_folder ? &keys : NULL,
        .is_insecure = flags->is_insecure,
        .id = id,
    };
    return zeromq_connect(&options, error);
}

struct transport *network_listen(const struct network_flags *flags, const char *private_endpoint,
                                 struct error *error)
{
    struct server_keys keys;
    bool has_keys = flags->endpoint && flags->keys_folder;
    if (has_keys && !keys_read_server(flags->keys_folder, &keys, error)) {
        return NULL;
    }

    struct listen_options options = {
        .endpoint = flags->endpoint,
        .keys = has_keys ? &keys : NULL,
        .is_insecure = flags->is_insecure,
        .private_endpoint = private_endpoint,
    };
    return zeromq_listen(&options, error);
}
