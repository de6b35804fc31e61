#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "daemon/store/status.h"

static const struct flag flags[] = {
    {"json", NULL, "print one JSON object, with the job's whole header"},
};

static const struct flag_group group = {
    .title = "Flags",
    .flags = flags,
    .count = ARRAY_LENGTH(flags),
};

static long long count_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void print_text(const char *before, const json_t *object, const char *key, const char *after)
{
    const json_t *text = json_object_get(object, key);
    if (json_is_string(text)) {
        printf("%s", before);
        terminal_write_inline(stdout, json_string_value(text), json_string_length(text));
        printf("%s", after);
    }
}

static void print_progress(const json_t *status)
{
    print_text("state     ", status, "state", "\n");
    printf("results   %lld of %lld, %lld failed\n", count_of(status, "done"),
           count_of(status, "total"), count_of(status, "failed"));
    printf("tokens    %lld in prompts, %lld generated\n", count_of(status, "prompt_tokens"),
           count_of(status, "completion_tokens"));
    print_text("digest    ", status, "digest", "\n");
}

static void print_header(const json_t *header)
{
    const json_t *seal = json_object_get(header, "seal");
    print_text("job       ", seal, "job_id", "\n");
    printf("rows      %lld\n", count_of(seal, "row_count"));

    const json_t *models = json_object_get(seal, "models");
    for (size_t i = 0; i < json_array_size(models); i++) {
        print_text("model     ", json_array_get(models, i), "name", "");
        print_text("@", json_array_get(models, i), "commit", "");
        printf("\n");
    }

    const json_t *numerics = json_object_get(seal, "numerics");
    print_text("backend   ", numerics, "backend", ", ");
    print_text("", numerics, "precision", "\n");

    const json_t *points = json_object_get(header, "points");
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        print_text("point     ", point, "name", " ");

        struct buffer settings = {0};
        json_append(&settings, json_object_get(point, "settings"));
        terminal_write_inline(stdout, settings.data, settings.size);
        printf("\n");
        buffer_free(&settings);
    }
}

static int run(const struct arguments *arguments)
{
    struct error error;
    json_t *status = status_read(arguments->operands[0], &error);
    if (status == NULL) {
        return command_fail(&error);
    }

    if (arguments_switch(arguments, "json")) {
        char *text = json_to_text(status);
        printf("%s\n", text);
        free(text);
    } else {
        print_progress(status);
        print_header(json_object_get(status, "header"));
    }
    json_decref(status);
    return STATUS_DONE;
}

const struct command command_status = {
    .name = "status",
    .summary = "show a job's progress, digest and description",
    .description = "A job is running, stopped or complete. Running a stopped job's command again "
                   "resumes it.",
    .example = "sheaf status runs/first\nsheaf status runs/first --json",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .groups = {&group},
    .run = run,
};
