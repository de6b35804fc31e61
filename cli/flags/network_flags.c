#include "cli/flags/network_flags.h"

#include <stdlib.h>

#include "cli/flags/worker_flags.h"

enum {
    DEFAULT_PATIENCE_SECONDS = 60,
    MOST_PATIENCE_SECONDS = 1000 * 1000,
};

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

static const struct flag patience_flag = {
    "patience", "SECONDS",
    "how long to wait for a daemon that falls silent, as when it restarts (default: 60)"};

const struct flag_group connect_flags = FLAG_GROUP("Network flags", connecting);
const struct flag_group listen_flags = FLAG_GROUP("Network flags", listening);
const struct flag_group client_flags = {.title = "Client", .flags = &patience_flag, .count = 1};

static const char *unless_empty(const char *text)
{
    return text && *text != '\0' ? text : NULL;
}

/* An empty flag overrides the variable too. */
static const char *flag_or_variable(const struct arguments *arguments, const char *flag,
                                    const char *variable)
{
    const char *given = arguments_text(arguments, flag);
    return unless_empty(given ? given : getenv(variable));
}

static struct network_options read_flags(const struct arguments *arguments, const char *endpoint)
{
    return (struct network_options){
        .endpoint = endpoint,
        .keys_folder = flag_or_variable(arguments, "keys", "SHEAF_KEYS"),
        .is_insecure = arguments_switch(arguments, "insecure"),
    };
}

/* Zeroed unless there is exactly one. A bad one is reported when it is used. */
static struct endpoint single_endpoint(const struct network_options *flags)
{
    struct endpoint endpoint;
    struct error ignored;
    bool is_valid = flags->endpoint && endpoint_parse(flags->endpoint, &endpoint, &ignored);
    return is_valid ? endpoint : (struct endpoint){0};
}

/* Without keys or --insecure, only loopback and ipc are allowed. */
static bool checks_users(const struct network_options *flags)
{
    return flags->endpoint && !flags->keys_folder &&
           (!flags->is_insecure || single_endpoint(flags).is_local);
}

struct network_options network_flags_to_connect(const struct arguments *arguments)
{
    struct network_options flags =
        read_flags(arguments, flag_or_variable(arguments, "connect", "SHEAF_CONNECT"));
    flags.daemon_user = checks_users(&flags)
                            ? flag_or_variable(arguments, "daemon-user", "SHEAF_DAEMON_USER")
                            : unless_empty(arguments_text(arguments, "daemon-user"));
    return flags;
}

struct network_options network_flags_to_listen(const struct arguments *arguments)
{
    struct network_options flags = read_flags(arguments, arguments_text(arguments, "listen"));
    flags.group = checks_users(&flags) || single_endpoint(&flags).is_ipc
                      ? flag_or_variable(arguments, "group", "SHEAF_GROUP")
                      : unless_empty(arguments_text(arguments, "group"));
    return flags;
}

bool network_flags_open_client(const struct arguments *arguments, struct client *client,
                               struct error *error)
{
    *client = (struct client){0};
    struct network_options network = network_flags_to_connect(arguments);
    size_t seconds = DEFAULT_PATIENCE_SECONDS;
    return arguments_number(arguments, "patience", 1, MOST_PATIENCE_SECONDS, &seconds, error) &&
           client_open(client, &network, seconds * 1000, error);
}

bool network_flags_read_priority(const struct arguments *arguments, Sheaf__Request *request,
                                 struct error *error)
{
    const char *text = arguments_text(arguments, "priority");
    if (!text) {
        return true;
    }

    char *end = NULL;
    long priority = strtol(text, &end, 10);
    if (end == text || *end || priority < -PRIORITY_LIMIT || priority > PRIORITY_LIMIT) {
        return error_set(error, ERROR_BAD_INPUT,
                         "--priority must be a whole number from %d to %d, not \"%s\"",
                         -PRIORITY_LIMIT, PRIORITY_LIMIT, text);
    }
    request->has_priority = true;
    request->priority = (int32_t)priority;
    return true;
}

bool network_flags_read_worker_tags(const struct arguments *arguments, struct worker_tags *tags,
                                    Sheaf__Request *request, struct error *error)
{
    request->worker_tags = arguments_text(arguments, "worker-tag") ? tags->text : NULL;
    return worker_flags_read_tags(arguments, "worker-tag", tags, error);
}
