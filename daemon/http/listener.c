#include "daemon/http/listener.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

bool http_listener_parse(const char *flag, const char *address, struct endpoint *out,
                         struct error *error)
{
    if (!endpoint_parse(address, out, error)) {
        return error_prefix(error, "%s", flag);
    }
    return !out->is_ipc ||
           error_set(error, ERROR_BAD_INPUT, "%s needs HOST:PORT, not %s", flag, out->text);
}

struct MHD_Daemon *http_listener_start(const struct http_listener_options *options,
                                       struct endpoint *endpoint, struct error *error)
{
    struct sockaddr_storage address;
    if (!endpoint_resolve(endpoint, &address, error)) {
        return NULL;
    }
    unsigned flags = options->flags | MHD_USE_AUTO_INTERNAL_THREAD |
                     (endpoint->is_ipv6 ? MHD_USE_DUAL_STACK : 0);

    /* Its threads inherit the mask, and signals are for the main thread. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);

    errno = 0;
    struct MHD_Daemon *server = MHD_start_daemon(flags, endpoint->port, NULL, NULL, options->handle,
                                                 options->context, MHD_OPTION_SOCK_ADDR, &address,
                                                 MHD_OPTION_ARRAY, options->items, MHD_OPTION_END);

    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!server) {
        error_set_errno(error, "listening on %s", endpoint->text + strlen("tcp://"));
        return NULL;
    }

    endpoint_set_port(endpoint, MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port);
    return server;
}
