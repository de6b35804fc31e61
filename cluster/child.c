#include "cluster/child.h"

#include <inttypes.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/flags/model_root_flags.h"
#include "cli/flags/worker_flags.h"
#include "cluster/signals.h"
#include "worker/worker_loop.h"

/* The parent's end */

/* Owns its words. */
struct command_line {
    char **words;
    size_t count;
    size_t capacity;
};

static void add(struct command_line *line, char *word)
{
    line->words = memory_grow(line->words, &line->capacity, line->count + 1, sizeof *line->words);
    line->words[line->count++] = word;
}

static void add_switch(struct command_line *line, const char *name, bool is_on)
{
    if (is_on) {
        add(line, memory_format("--%s", name));
    }
}

static void add_route(struct command_line *line, const struct child_route *route)
{
    const struct network_flags *network = &route->network;
    add(line, memory_format("--connect=%s", network->endpoint));
    add(line, memory_format("--keys=%s", network->keys_folder ? network->keys_folder : ""));
    add(line, memory_format("--daemon-user=%s", network->daemon_user ? network->daemon_user : ""));
    add_switch(line, "insecure", network->is_insecure);

    add_switch(line, "any-model", !route->model_roots);
    for (size_t i = 0; route->model_roots && i < route->model_roots->count; i++) {
        add(line, memory_format("--model-root=%s", route->model_roots->folders[i]));
    }
}

static void add_engine(struct command_line *line, const struct engine_options *engine)
{
    add(line, memory_format("--threads=%zu", engine->threads));
    add(line, memory_format("--memory=%zu", engine->memory_bytes));
    add_switch(line, "default-memory", engine->is_memory_default);
    add(line, memory_format("--isa=%s", isa_name(engine->isa)));
    add_switch(line, "no-prefix-cache", engine->disabled_sharing != 0);
    add_switch(line, "profile", engine->logs_profile);
    add(line, memory_format("--turn=%zu", engine->device.turn));
    add(line, memory_format("--host-workers=%zu", engine->device.worker_count));
    if (engine->device.is_named) {
        add(line, memory_format("--device=%zu", engine->device.number));
    }
    if (engine->max_batch > 0) {
        add(line, memory_format("--max-batch=%zu", engine->max_batch));
    }
}

/* NULL when there are none. */
static char *format_keys_variable(const struct peer_keys *keys)
{
    if (!keys) {
        return NULL;
    }

    char *text = keys_format(keys);
    char *variable = memory_format(NETWORK_SESSION_KEYS_VARIABLE "=%s", text);
    free(text);
    return variable;
}

bool child_start(struct supervisor *supervisor, size_t slot, const struct child_options *options,
                 struct error *error)
{
    struct command_line line = {0};
    add(&line, memory_copy_string("child"));
    add_route(&line, options->route);
    add_engine(&line, &options->engine);
    add(&line, memory_format("--slot=%" PRIu64, options->slot));
    add_switch(&line, "after-backend-failure", options->follows_backend_failure);
    add_switch(&line, "quiet", options->is_quiet);
    if (options->crash) {
        add(&line, memory_format("--crashed-id=%" PRIu64, options->crash->peer));
        add(&line, memory_format("--crash-text=%s", options->crash->text));
    }
    add(&line, NULL);

    char *variable = format_keys_variable(options->route->session_keys);
    struct worker_launch launch = {
        .arguments = (const char *const *)line.words, .cpus = options->cpus, .variable = variable};
    bool ok = supervisor_start(supervisor, slot, &launch, error);

    for (size_t i = 0; i < line.count; i++) {
        free(line.words[i]);
    }
    free(line.words);
    free(variable);
    return ok;
}

/* The child's end */

static const struct flag flags[] = {
    {"id", "N", "the number by which its supervisor knows it"},
    {"slot", "N", "the number that it shares with those that it replaces"},
    {"turn", "N", "its place among the workers of its host, by which it picks a GPU"},
    {"host-workers", "N", "how many those are"},
    {"any-model", NULL, "open model folders wherever they lie"},
    {"default-memory", NULL, "--memory is its share of the host, and does not cap a GPU's"},
    {"quiet", NULL, "leave it to the coordinator to say why it refused a job"},
    {"crashed-id", "N", "that of a predecessor whose crash it reports"},
    {"crash-text", "TEXT", "how the predecessor ended"},
    {"after-backend-failure", NULL, "its predecessor's backend failed"},
};

static const struct flag_group group = {
    .title = "Flags", .flags = flags, .count = ARRAY_LENGTH(flags)};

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
    options->engine.is_memory_default = arguments_switch(arguments, "default-memory");
    options->engine = worker_flags_fill(options->engine, worker_flags_budget());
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

    struct network_flags network = network_flags_to_connect(arguments);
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
    return error->code == ERROR_BAD_INPUT ? STATUS_BAD_USAGE : STATUS_FAILED;
}

static int run(const struct arguments *arguments)
{
    /* Started as /proc/self/exe, it would appear as "exe" in lists of processes. */
    prctl(PR_SET_NAME, "sheaf-worker");

    char *name = host_process_name(getpid());
    struct model_roots roots = {0};
    struct worker_loop_options options = {
        .worker_name = name,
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
