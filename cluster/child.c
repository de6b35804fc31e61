#include "cluster/child.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"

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
    const struct network_options *network = &route->network;
    add(line, memory_format("--connect=%s", network->endpoint));
    add(line, memory_format("--keys=%s", network->keys_folder ? network->keys_folder : ""));
    add(line, memory_format("--daemon-user=%s", network->daemon_user ? network->daemon_user : ""));
    add_switch(line, "insecure", network->is_insecure);
    if (route->tags) {
        add(line, memory_format("--tags=%s", route->tags));
    }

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
    if (engine->plugin_place) {
        add(line, memory_format("--plugin-place=%s", engine->plugin_place));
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
