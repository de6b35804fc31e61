/* sheaf worker: supervises this host's workers for a daemon, or for a run that listens. */
#include "cli/command.h"
#include "cli/flags/config_flags.h"
#include "cli/flags/model_root_flags.h"
#include "cli/flags/network_flags.h"
#include "cli/flags/plugin_flags.h"
#include "cli/flags/worker_flags.h"
#include "cluster/signals.h"
#include "cluster/worker_host.h"

static const struct flag flags[] = {
    {"workers", "N", "worker processes, each with its own copy of the model (default: 1)"},
    {"tag", "TAG", "a label that a daemon's jobs may ask for with --worker-tag; repeatable"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

static int run(const struct arguments *arguments)
{
    struct model_roots roots = {0};
    struct worker_tags tags = {0};
    struct worker_pool_options options = {
        .workers = 1,
        .route = {network_flags_to_connect(arguments), .model_roots = &roots, .tags = tags.text}};

    struct error error = {0};
    bool ok = model_root_flags_read(arguments, &roots, &error) &&
              arguments_check_single(arguments, "connect", &error) &&
              arguments_number(arguments, "workers", 1, WORKER_POOL_MOST_WORKERS, &options.workers,
                               &error) &&
              worker_flags_read_tags(arguments, "tag", &tags, &error) &&
              worker_flags_read(arguments, &options.engine, &error) &&
              plugin_flags_read_dir(arguments, &options.engine.plugin_place, &error);

    int signal_fd = ok ? signals_catch(&error) : -1;
    int second_signal = 0;
    ok = signal_fd >= 0 && worker_host_run(&options, signal_fd, &second_signal, &error);
    model_roots_free(&roots);

    if (!ok) {
        return command_fail(&error);
    }
    return second_signal == 0 ? STATUS_DONE : STATUS_SIGNALLED + second_signal;
}

const struct command command_worker = {
    .name = "worker",
    .summary = "compute for a daemon, or for a run that listens",
    .description = "Runs worker processes on this host, and replaces any that crash. It may start "
                   "before its coordinator, and outlives its restarts. On SIGTERM or `sheaf drain` "
                   "it finishes the items that have started, and exits.",
    .example = "sheaf worker --connect 7070 --model-root ./models\n"
               "sheaf worker --connect head:7070 --keys keys/worker --workers 2",
    .groups = {&connect_flags, &group, &worker_flags, &model_root_flags, &plugin_dir_flags,
               &config_flags},
    .run = run,
};
