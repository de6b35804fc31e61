/* sheaf status: a job's progress, or a daemon's jobs and workers. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/display/job_watch.h"
#include "cli/display/queue_display.h"
#include "cli/display/terminal.h"
#include "cli/flags/network_flags.h"
#include "cluster/client/client.h"
#include "decoding/settings/settings.h"
#include "job/plan.h"
#include "store/status.h"

#define CLEAR_SCREEN "\033[H\033[J"

enum {
    WATCH_INTERVAL_MS = 1000
};

static const struct flag flags[] = {
    {"json", NULL, "print one JSON object; that of a single job has its whole header"},
    {"watch", NULL, "show it again whenever it changes, until the job has ended"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

static long long count_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void print_progress(const json_t *status)
{
    terminal_print_field("state     ", status, "state", "\n");
    terminal_print_field("cause     ", status, "cause", "\n");
    if (json_object_get(status, "priority")) {
        printf("priority  %lld\n", count_of(status, "priority"));
    }
    terminal_print_field("owner     ", status, "owner", "\n");
    terminal_print_field("tag       ", status, "tag", "\n");

    const json_t *tags = json_object_get(status, "worker_tags");
    for (size_t i = 0; i < json_array_size(tags); i++) {
        const char *tag = json_string_value(json_array_get(tags, i));
        terminal_print_inline("needs     a worker with the tag ", tag ? tag : "", "\n");
    }

    printf("results   %lld of %lld, %lld failed, %lld cut\n", count_of(status, "done"),
           count_of(status, "total"), count_of(status, "failed"), count_of(status, "cut"));
    printf("tokens    %lld in prompts, %lld generated\n", count_of(status, "prompt_tokens"),
           count_of(status, "completion_tokens"));
    terminal_print_field("digest    ", status, "digest", "\n");
}

/* Those that differ from the baseline, whether the job named them or they are its defaults. */
static void print_settings(struct plugin *plugin, const json_t *resolved)
{
    struct error ignored;
    struct settings settings;
    settings_init_with(&settings, plugin);
    settings_apply(&settings, resolved, &ignored);

    json_t *changed = settings_changed_json(&settings);
    job_plan_shorten_settings(changed);
    char *text = json_to_text(changed);
    terminal_print_inline("", text, "\n");
    free(text);
    json_decref(changed);
    settings_free(&settings);
}

static void print_models(const char *label, const json_t *models)
{
    for (size_t i = 0; i < json_array_size(models); i++) {
        terminal_print_field(label, json_array_get(models, i), "name", "");
        terminal_print_field("@", json_array_get(models, i), "commit", "");
        printf("\n");
    }
}

static void print_header(const json_t *header)
{
    const json_t *seal = json_object_get(header, "seal");
    terminal_print_field("job       ", seal, "job_id", "\n");
    printf("rows      %lld\n", count_of(seal, "row_count"));

    print_models("model     ", json_object_get(seal, "models"));
    print_models("adapter   ", json_object_get(seal, "adapters"));

    const json_t *numerics = json_object_get(seal, "numerics");
    terminal_print_field("backend   ", numerics, "backend", ", ");
    terminal_print_field("", numerics, "precision", "\n");

    struct error ignored;
    struct plugin *plugin = NULL;
    const json_t *entry = json_object_get(seal, "plugin");
    if (json_is_object(entry)) {
        terminal_print_field("plug-in   ", entry, "name", ", SHA-256 ");
        terminal_print_field("", entry, "sha256", "\n");
        plugin = plugin_create(json_object_get(entry, "description"), &ignored);
    }

    const json_t *points = json_object_get(header, "points");
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        terminal_print_field("point     ", point, "name", " ");
        print_settings(plugin, json_object_get(point, "resolved_settings"));
    }
    plugin_release(plugin);
}

/* With SHEAF_CONNECT set, an operand is an id unless it is a folder or could be no id. */
static bool names_folder(const struct arguments *arguments, const char *operand)
{
    if (!operand || arguments_text(arguments, "connect")) {
        return false;
    }
    return !network_flags_to_connect(arguments).endpoint || file_is_folder(operand) ||
           operand[strspn(operand, "0123456789abcdef")] != '\0';
}

/* Opens the client unless the status is a folder's. */
static bool open_source(const struct arguments *arguments, struct client *client,
                        struct error *error)
{
    if (names_folder(arguments, arguments->operand)) {
        return true;
    }
    if (!network_flags_to_connect(arguments).endpoint) {
        return error_set(error, ERROR_BAD_INPUT, "status needs DIR, or --connect ENDPOINT");
    }
    return network_flags_open_client(arguments, client, error);
}

static json_t *read_status(struct client *client, const char *operand, struct error *error)
{
    return client->transport ? client_status(client, operand, error) : status_read(operand, error);
}

static void print_status(const struct arguments *arguments, const json_t *status)
{
    if (arguments_switch(arguments, "json")) {
        terminal_print_value(status);
    } else if (!arguments->operand) {
        queue_display_print(status);
    } else if (strcmp(client_text(status, "state"), "reading") == 0) {
        terminal_print_field("state     ", status, "state", "\n");
    } else {
        print_progress(status);
        print_header(json_object_get(status, "header"));
    }
}

/* Rates and ages change by themselves. */
static void drop_timings(json_t *value)
{
    json_object_del(value, "results_per_second");
    json_object_del(value, "tokens_per_second");
    json_object_del(value, "silent_seconds");
}

static json_t *copy_without_timings(const json_t *status)
{
    json_t *copy = json_deep_copy(status);
    drop_timings(copy);

    const json_t *lists[] = {json_object_get(copy, "jobs"), json_object_get(copy, "workers")};
    for (size_t list = 0; list < ARRAY_LENGTH(lists); list++) {
        for (size_t i = 0; i < json_array_size(lists[list]); i++) {
            drop_timings(json_array_get(lists[list], i));
        }
    }
    return copy;
}

/* A terminal is redrawn. Anything else gets each new status after the last. */
static void print_change(const struct arguments *arguments, const json_t *status, json_t **last)
{
    const char *terminal = getenv("TERM");
    bool is_json = arguments_switch(arguments, "json");
    bool redraws = !is_json && isatty(STDOUT_FILENO) && terminal && strcmp(terminal, "dumb") != 0;

    json_t *steady = copy_without_timings(status);
    if (redraws) {
        printf(CLEAR_SCREEN);
        print_status(arguments, status);
    } else if (!json_equal(steady, *last)) {
        printf("%s", *last && !is_json ? "\n" : "");
        print_status(arguments, status);
    }
    json_decref(*last);
    *last = steady;
}

static bool watch(const struct arguments *arguments, struct client *client, struct error *error)
{
    json_t *last = NULL;
    bool ok = true;

    while (ok && !job_watch_has_ended(last)) {
        clock_sleep_ms(last ? WATCH_INTERVAL_MS : 0);
        json_t *status = read_status(client, arguments->operand, error);
        if (status) {
            print_change(arguments, status, &last);
        }
        ok = status && (fflush(stdout) == 0 || error_set_errno(error, "writing the status"));
        json_decref(status);
    }
    json_decref(last);
    return ok;
}

static bool print_once(const struct arguments *arguments, struct client *client,
                       struct error *error)
{
    json_t *status = read_status(client, arguments->operand, error);
    if (status) {
        print_status(arguments, status);
    }
    json_decref(status);
    return status != NULL;
}

static int run(const struct arguments *arguments)
{
    struct error error = {0};
    struct client client = {0};
    bool ok = open_source(arguments, &client, &error) &&
              (arguments_switch(arguments, "watch") ? watch(arguments, &client, &error)
                                                    : print_once(arguments, &client, &error));
    client_close(&client);
    return ok ? STATUS_DONE : command_fail(&error);
}

const struct command command_status = {
    .name = "status",
    .summary = "show a job's progress, or a daemon's jobs and workers",
    .description = "A job in a folder is reading its prompts, running, stopped or complete. "
                   "Running a stopped job's "
                   "command again resumes it. With --connect, it shows the job of that ID, or "
                   "else every job and worker.",
    .example = "sheaf status runs/first\nsheaf status runs/first --json\n"
               "sheaf status --connect tcp://127.0.0.1:7070 --watch",
    .operand = "[DIR | ID]",
    .groups = {&group, &connect_flags, &client_flags},
    .run = run,
};
