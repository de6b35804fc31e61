/* sheaf worker: the process that `sheaf run` starts to do its computing. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/signals.h"
#include "cli/worker_flags.h"
#include "proto/zeromq.h"
#include "worker/link.h"

static const struct flag flags[] = {
    {"connect", "ENDPOINT", "the coordinator's socket"},
    {"id", "N", "the number by which its supervisor knows it"},
};

static const struct flag_group group = {
    .title = "Flags", .flags = flags, .count = ARRAY_LENGTH(flags)};

static bool serve(const char *endpoint, peer_id id, struct link_options *options,
                  struct error *error)
{
    options->stop_fd = signals_catch(error);
    if (options->stop_fd < 0) {
        return false;
    }

    struct transport *transport =
        zeromq_connect(&(struct connect_options){.endpoints = endpoint, .id = id}, error);
    bool ok = transport && link_serve(transport, options, error);
    transport_close(transport);
    return ok;
}

static int run(const struct arguments *arguments)
{
    struct error error = {0};
    struct engine_options given;
    size_t id = 0;
    const char *endpoint = arguments_text(arguments, "connect");

    if (!worker_flags_read(arguments, &given, &error) ||
        !arguments_number(arguments, "id", 1, SIZE_MAX, &id, &error)) {
        return command_fail(&error);
    }
    if (!endpoint || id == 0) {
        error_set(&error, ERROR_BAD_INPUT, "a worker needs --connect and --id");
        return command_fail(&error);
    }

    /* Started as /proc/self/exe, it would appear as "exe" in lists of processes. */
    prctl(PR_SET_NAME, "sheaf-worker");

    char *name = host_process_name(getpid());
    struct link_options options = {.worker_name = name,
                                   .engine = worker_flags_share_host(given, 0, 1)};
    bool ok = serve(endpoint, id, &options, &error);
    if (!ok) {
        log_write(LOG_LEVEL_ERROR, "worker %s: %s", name, error.message);
    }

    free(name);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command command_worker = {
    .name = "worker",
    .description = "Computes what a coordinator hands out. `sheaf run` starts its own workers.",
    .example = "sheaf worker --connect ipc:///tmp/private/socket --id 1",
    .groups = {&group, &worker_flags},
    .run = run,
};
