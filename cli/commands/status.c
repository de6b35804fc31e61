/* sheaf status: a job's progress, or a daemon's jobs and workers. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "cli/command.h"
#include "cli/display/queue_display.h"
#include "cli/display/terminal.h"
#include "cli/flags/network_flags.h"
#include "cluster/client/client.h"
#include "decoding/settings/settings.h"
#include "job/plan.h"
#include "store/status.h"

static const struct flag flags[] = {
    {"json", NULL, "print one JSON object; that of a single job has its whole header"},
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
    terminal_print_field("tag       ", status, "tag", "\n");
    printf("results   %lld of %lld, %lld failed, %lld cut\n", count_of(status, "done"),
           count_of(status, "total"), count_of(status, "failed"), count_of(status, "cut"));
    printf("tokens    %lld in prompts, %lld generated\n", count_of(status, "prompt_tokens"),
           count_of(status, "completion_tokens"));
    terminal_print_field("digest    ", status, "digest", "\n");
}

/* Those that differ from the baseline, whether the job named them or they are its defaults. */
static void print_settings(const json_t *resolved)
{
    struct error ignored;
    struct settings settings;
    settings_init(&settings);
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

    const json_t *points = json_object_get(header, "points");
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        terminal_print_field("point     ", point, "name", " ");
        print_settings(json_object_get(point, "resolved_settings"));
    }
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

static json_t *read_status(const struct arguments *arguments, const char *operand,
                           struct error *error)
{
    if (names_folder(arguments, operand)) {
        return status_read(operand, error);
    }
    if (!network_flags_to_connect(arguments).endpoint) {
        error_set(error, ERROR_BAD_INPUT, "status needs DIR, or --connect ENDPOINT");
        return NULL;
    }

    struct client client;
    json_t *status = network_flags_open_client(arguments, &client, error)
                         ? client_status(&client, operand, error)
                         : NULL;
    client_close(&client);
    return status;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    const char *operand = arguments->operand;
    json_t *status = read_status(arguments, operand, &error);
    if (status == NULL) {
        return command_fail(&error);
    }

    if (arguments_switch(arguments, "json")) {
        terminal_print_value(status);
    } else if (!operand) {
        queue_display_print(status);
    } else if (strcmp(client_text(status, "state"), "reading") == 0) {
        terminal_print_field("state     ", status, "state", "\n");
    } else {
        print_progress(status);
        print_header(json_object_get(status, "header"));
    }
    json_decref(status);
    return STATUS_DONE;
}

const struct command command_status = {
    .name = "status",
    .summary = "show a job's progress, or a daemon's jobs and workers",
    .description = "A job in a folder is reading its prompts, running, stopped or complete. "
                   "Running a stopped job's "
                   "command again resumes it. With --connect, it shows the job of that ID, or "
                   "else every job and worker.",
    .example = "sheaf status runs/first\nsheaf status runs/first --json\n"
               "sheaf status --connect tcp://127.0.0.1:7070",
    .operand = "[DIR | ID]",
    .groups = {&group, &connect_flags, &client_flags},
    .run = run,
};
