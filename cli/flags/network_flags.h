/* The flags that say where a coordinator is, and how the connection to it is secured. */
#pragma once

#include "cli/arguments.h"
#include "cluster/client/client.h"
#include "cluster/network.h"
#include "daemon/dispatch/worker_tags.h"

enum {
    PRIORITY_LIMIT = 1000 * 1000
};

extern const struct flag_group connect_flags; /* --connect, --keys, --daemon-user, --insecure */
extern const struct flag_group listen_flags;  /* --listen, --keys, --group, --insecure */
extern const struct flag_group client_flags;  /* --patience */

/* The strings point into the arguments or the environment. SHEAF_GROUP and SHEAF_DAEMON_USER count
 * only on an endpoint where they have an effect. */
struct network_options network_flags_to_connect(const struct arguments *arguments);
struct network_options network_flags_to_listen(const struct arguments *arguments);

/* client_open, with the values of connect_flags and client_flags. */
bool network_flags_open_client(const struct arguments *arguments, struct client *client,
                               struct error *error);

/* Gives the request the value of --priority, if that was given. */
bool network_flags_read_priority(const struct arguments *arguments, Sheaf__Request *request,
                                 struct error *error);

/* The same for --worker-tag. The request then points into `tags`. */
bool network_flags_read_worker_tags(const struct arguments *arguments, struct worker_tags *tags,
                                    Sheaf__Request *request, struct error *error);
