/* sheaf child: the process that computes. cluster/child.c writes its command line. */
#include "cluster/child.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/flags/model_root_flags.h"
#include "cli/flags/network_flags.h"
#include "cli/flags/worker_flags.h"
#include "cluster/signals.h"
#include "cluster/worker_pool.h"
#include "worker/worker_loop.h"

static const struct flag flags[] = {
    {"id", "N", "the number by which its supervisor knows it"},
    {"slot", "N", "the number that it shares with those that it replaces"},
    {"turn", "N", "its place among the workers of its host, by which it picks a GPU"},
    {"host-workers", "N", "how many those are"},
    {"tags", "TEXT", "its tags, with commas between them"},
    {"any-model", NULL, "open model folders wherever they lie"},
    {"plugin-place", "PATH", "the plug-in that it may load, or a folder of them"},
    {"default-memory", NULL, "--memory is its share of the host, and does not cap a GPU's"},
    {"quiet", NULL, "leave it to the coordinator to say why it refused a job"},
    {"crashed-id", "N", "that of a predecessor whose crash it reports"},
    {"crash-text", "TEXT", "how the predecessor ended"},
    {"after-backend-failure", NULL, "its predecessor's backend failed"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

static bool serve(const struct arguments *arguments, struct worker_loop_options *options,
                  struct error *error)
{
    size_t id = 0;
    size_t slot = 0;
    size_t crashed_id = 0;
    struct device_choice *device = &options->engine.device;
    if (!worker_flags_read(arguments, &options->engine, error) ||
        !arguments_number(arguments, "turn", 0, INT32_MAX, &device->turn, error) ||
        !arguments_number(arguments, "host-workers", 1, INT32_MAX, &device->worker_count, error) ||
        !arguments_number(arguments, "id", 1, SIZE_MAX, &id, error) ||
        !arguments_number(arguments, "slot", 1, SIZE_MAX, &slot, error) ||
        !arguments_number(arguments, "crashed-id", 1, SIZE_MAX, &crashed_id, error)) {
        return false;
    }
    options->engine.plugin_place = arguments_text(arguments, "plugin-place");
    options->engine.is_memory_default = arguments_switch(arguments, "default-memory");
    options->engine = worker_pool_fill_defaults(options->engine, 1);
    options->slot = slot;
    options->is_quiet = arguments_switch(arguments, "quiet");
    options->follows_backend_failure = arguments_switch(arguments, "after-backend-failure");
    options->crashed_peer = crashed_id;
    options->crash_text = arguments_text(arguments, "crash-text");

    options->drains_on_stop = true;
    options->stop_fd = signals_catch(error);
    if (options->stop_fd < 0) {
        return false;
    }

    struct network_options network = network_flags_to_connect(arguments);
    struct transport *transport = network_connect(&network, id, error);
    bool ok = transport && worker_loop_serve(transport, options, error);
    transport_close(transport);
    return ok;
}

static int exit_status(const struct error *error)
{
    if (error->code == ERROR_BACKEND) {
        return CHILD_BACKEND_FAILED;
    }
    return error->code == ERROR_BAD_INPUT ? CHILD_BAD_INPUT : STATUS_FAILED;
}

static int run(const struct arguments *arguments)
{
    /* Started as /proc/self/exe, it would appear as "exe" in lists of processes. */
    prctl(PR_SET_NAME, "sheaf-worker");

    char *name = host_process_name(getpid());
    struct model_roots roots = {0};
    struct worker_loop_options options = {
        .worker_name = name,
        .tags = arguments_text(arguments, "tags"),
        .model_roots = arguments_switch(arguments, "any-model") ? NULL : &roots,
    };

    struct error error = {0};
    if (!model_root_flags_read(arguments, &roots, &error) || !serve(arguments, &options, &error)) {
        log_write(LOG_LEVEL_ERROR, "worker %s: %s", name, error.message);

        /* A stuck engine's thread still runs, so nothing may be torn down under it. */
        _exit(exit_status(&error));
    }

    model_roots_free(&roots);
    free(name);
    return STATUS_DONE;
}

const struct command command_child = {
    .name = "child",
    .description = "The process that computes, which `sheaf run` and `sheaf worker` start.",
    .example = "sheaf child --connect ipc:///tmp/private/socket",
    .groups = {&group, &connect_flags, &model_root_flags, &worker_flags},
    .run = run,
};
