#include "cli/flags/network_flags.h"

#include <stdlib.h>

#include "base/memory.h"

static const struct flag connecting[] = {
    {"connect", "ENDPOINT",
     "where the daemon listens: HOST:PORT or ipc://PATH (default: $SHEAF_CONNECT)"},
    {"keys", "DIR", "a client's or worker's folder from sheaf keygen (default: $SHEAF_KEYS)"},
    {"daemon-user", "USER",
     "without keys, whose daemon on this host to trust besides your own, root's and that of the "
     "user sheaf (default: $SHEAF_DAEMON_USER)"},
    {"insecure", NULL, "allow an address other than loopback without keys"},
};

static const struct flag listening[] = {
    {"listen", "ENDPOINT",
     "where to listen: HOST:PORT or ipc://PATH; a PORT alone is loopback, and port 0 any free one"},
    {"keys", "DIR", "the server's folder from sheaf keygen (default: $SHEAF_KEYS)"},
    {"group", "GROUP",
     "whose members get in besides you and root, on an ipc path or on loopback without keys "
     "(default: $SHEAF_GROUP)"},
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

/* Zeroed unless there is exactly one. A bad one is reported when it is used. */
static struct endpoint single_endpoint(const struct network_flags *flags)
{
    struct endpoint endpoint;
    struct error ignored;
    bool is_valid = flags->endpoint && endpoint_parse(flags->endpoint, &endpoint, &ignored);
    return is_valid ? endpoint : (struct endpoint){0};
}

/* Without keys or --insecure, only loopback and ipc are allowed. */
static bool checks_users(const struct network_flags *flags)
{
    return flags->endpoint && !flags->keys_folder &&
           (!flags->is_insecure || single_endpoint(flags).is_local);
}

struct network_flags network_flags_to_connect(const struct arguments *arguments)
{
    struct network_flags flags =
        read_flags(arguments, flag_or_variable(arguments, "connect", "SHEAF_CONNECT"));
    flags.daemon_user = checks_users(&flags)
                            ? flag_or_variable(arguments, "daemon-user", "SHEAF_DAEMON_USER")
                            : unless_empty(arguments_text(arguments, "daemon-user"));
    return flags;
}

struct network_flags network_flags_to_listen(const struct arguments *arguments)
{
    struct network_flags flags = read_flags(arguments, arguments_text(arguments, "listen"));
    flags.group = checks_users(&flags) || single_endpoint(&flags).is_ipc
                      ? flag_or_variable(arguments, "group", "SHEAF_GROUP")
                      : unless_empty(arguments_text(arguments, "group"));
    return flags;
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
        .daemon_user = flags->daemon_user,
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
        .group = flags->group,
        .private_endpoint = private_endpoint,
    };
    return zeromq_listen(&options, error);
}
