/* Each child has its own connection. This process holds one more, which carries nothing: it is how
 * a wrong key or an absent daemon is reported once, however many children there are. */
#include "cluster/worker_host.h"

#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "cluster/signals.h"

enum {
    POLL_MS = 100,

    /* A daemon that is killed during a handshake can look like one that refuses. */
    REFUSAL_PATIENCE_MS = 1000,
};

struct connection {
    const char *endpoint;
    struct transport *transport;
    enum connection_state state;
    uint64_t state_since_ms;
};

static bool watch_connection(struct connection *connection, struct error *error)
{
    struct error why;
    enum connection_state state = transport_state(connection->transport, &why);

    if (state != connection->state && state != CONNECTION_PENDING) {
        connection->state = state;
        connection->state_since_ms = clock_now_ms();
        if (state == CONNECTION_UP) {
            log_write(LOG_LEVEL_INFO, "connected to %s", connection->endpoint);
        } else if (state == CONNECTION_ABSENT) {
            log_write(LOG_LEVEL_INFO, "waiting: %s", why.message);
        }
    }

    if (state == CONNECTION_REFUSED &&
        clock_now_ms() - connection->state_since_ms >= REFUSAL_PATIENCE_MS) {
        return error_set(error, ERROR_BAD_INPUT, "%s", why.message);
    }
    return true;
}

bool worker_host_run(const struct worker_pool_options *options, int signal_fd, int *second_signal,
                     struct error *error)
{
    struct connection connection = {
        .endpoint = options->route.network.endpoint,
        .transport = network_connect(&options->route.network, 0, error),
        .state = CONNECTION_PENDING,
    };
    struct worker_pool *pool = connection.transport ? worker_pool_start(options, error) : NULL;

    bool ok = pool != NULL;
    bool is_draining = false;
    *second_signal = 0;
    while (ok && *second_signal == 0 && !worker_pool_is_gone(pool)) {
        poll(&(struct pollfd){.fd = signal_fd, .events = POLLIN}, 1, POLL_MS);

        /* Losing the reader of its log is no reason to stop. */
        int number = signals_take(signal_fd);
        bool is_asked_to_stop = number != 0 && number != SIGPIPE;
        if (is_asked_to_stop && is_draining) {
            *second_signal = number;
        } else if (is_asked_to_stop) {
            log_write(LOG_LEVEL_INFO, "draining; a second signal stops at once");
            is_draining = true;
            worker_pool_drain(pool);
        }

        ok = worker_pool_poll(pool, error) && watch_connection(&connection, error);
    }

    worker_pool_destroy(pool);
    transport_close(connection.transport);
    return ok;
}
