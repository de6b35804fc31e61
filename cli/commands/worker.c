/* sheaf worker: supervises this host's workers for a daemon, or for a run that listens.
 *
 * Each child has its own connection. This process holds one more, which carries nothing: it is how
 * a wrong key or an absent daemon is reported once, however many children there are. */
#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/flags/config_flags.h"
#include "cli/flags/model_root_flags.h"
#include "cli/flags/network_flags.h"
#include "cli/flags/worker_flags.h"
#include "cluster/signals.h"
#include "cluster/worker_pool.h"

enum {
    /* A daemon that is killed during a handshake can look like one that refuses. */
    REFUSAL_PATIENCE_MS = 1000
};

static const struct flag flags[] = {
    {"workers", "N", "worker processes, each with its own copy of the model (default: 1)"},
};

static const struct flag_group group = {
    .title = "Flags", .flags = flags, .count = ARRAY_LENGTH(flags)};

struct host {
    struct worker_pool_options options;
    struct worker_pool *pool;
    int signal_fd;
    bool is_draining;
    int second_signal;

    struct transport *connection;
    enum connection_state state;
    uint64_t state_since_ms;
};

static bool watch_connection(struct host *host, struct error *error)
{
    struct error why;
    enum connection_state state = transport_state(host->connection, &why);

    if (state != host->state && state != CONNECTION_PENDING) {
        host->state = state;
        host->state_since_ms = clock_now_ms();
        if (state == CONNECTION_UP) {
            log_write(LOG_LEVEL_INFO, "connected to %s", host->options.route.network.endpoint);
        } else if (state == CONNECTION_ABSENT) {
            log_write(LOG_LEVEL_INFO, "waiting: %s", why.message);
        }
    }

    if (state == CONNECTION_REFUSED &&
        clock_now_ms() - host->state_since_ms >= REFUSAL_PATIENCE_MS) {
        return error_set(error, ERROR_BAD_INPUT, "%s", why.message);
    }
    return true;
}

static void obey_signal(struct host *host)
{
    /* Losing the reader of its log is no reason to stop. */
    int number = signals_take(host->signal_fd);
    if (number == 0 || number == SIGPIPE) {
        return;
    }

    if (host->is_draining) {
        host->second_signal = number;
    } else {
        log_write(LOG_LEVEL_INFO, "draining; a second signal stops at once");
        host->is_draining = true;
        worker_pool_drain(host->pool);
    }
}

static bool supervise(struct host *host, struct error *error)
{
    struct pollfd signals = {.fd = host->signal_fd, .events = POLLIN};

    while (host->second_signal == 0 && !worker_pool_is_gone(host->pool)) {
        poll(&signals, 1, WORKER_POOL_POLL_MS);
        obey_signal(host);
        if (!worker_pool_poll(host->pool, error) || !watch_connection(host, error)) {
            return false;
        }
    }
    return true;
}

static bool start(struct host *host, const struct arguments *arguments, struct error *error)
{
    struct worker_pool_options *options = &host->options;
    if (!arguments_check_single(arguments, "connect", error) ||
        !arguments_number(arguments, "workers", 1, WORKER_POOL_MOST_WORKERS, &options->workers,
                          error) ||
        !worker_flags_read(arguments, &options->engine, error)) {
        return false;
    }

    host->signal_fd = signals_catch(error);
    if (host->signal_fd < 0) {
        return false;
    }

    host->connection = network_connect(&options->route.network, 0, error);
    host->pool = host->connection ? worker_pool_start(options, error) : NULL;
    return host->pool != NULL;
}

static int run(const struct arguments *arguments)
{
    struct model_roots roots = {0};
    struct child_route route = {.network = network_flags_to_connect(arguments),
                                .model_roots = &roots};
    struct host host = {.options = {.workers = 1, .route = route}, .state = CONNECTION_PENDING};

    struct error error = {0};
    bool ok = model_root_flags_read(arguments, &roots, &error) && start(&host, arguments, &error) &&
              supervise(&host, &error);

    worker_pool_destroy(host.pool);
    transport_close(host.connection);
    model_roots_free(&roots);

    if (!ok) {
        return command_fail(&error);
    }
    return host.second_signal == 0 ? STATUS_DONE : STATUS_SIGNALLED + host.second_signal;
}

const struct command command_worker = {
    .name = "worker",
    .summary = "compute for a daemon, or for a run that listens",
    .description = "Runs worker processes on this host, and replaces any that crash. It may start "
                   "before its coordinator, and outlives its restarts. On SIGTERM or `sheaf drain` "
                   "it finishes the items that have started, and exits.",
    .example = "sheaf worker --connect 7070 --model-root ./models\n"
               "sheaf worker --connect head:7070 --keys keys/worker --workers 2",
    .groups = {&connect_flags, &group, &worker_flags, &model_root_flags, &config_flags},
    .run = run,
};
