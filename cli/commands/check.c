/* sheaf check: what a job would do, and what it would need. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/json.h"
#include "base/size_text.h"
#include "cli/command.h"
#include "cli/display/defaults_display.h"
#include "cli/display/terminal.h"
#include "cli/display/terminal_listener.h"
#include "cli/flags/job_flags.h"
#include "cli/flags/network_flags.h"
#include "cli/flags/run_flags.h"
#include "cli/flags/worker_flags.h"
#include "cluster/inspection/check.h"
#include "cluster/worker_pool.h"

enum {
    SHOWN_POINTS = 100,
    MOST_SHOWN_PROMPTS = 10000,
};

static const struct flag flags[] = {
    {"show", "N", "print the first N prompts as the model will get them"},
    {"json", NULL, "print one JSON object"},
};

static const struct flag_group check_flags = FLAG_GROUP("Check flags", flags);

static double number_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static double megabytes_of(const json_t *object, const char *key)
{
    return ceil(number_of(object, key) / MEGABYTE);
}

static void print_points(const json_t *points)
{
    size_t count = json_array_size(points);
    printf("points    %zu\n", count);
    for (size_t i = 0; i < size_min(count, SHOWN_POINTS); i++) {
        const json_t *point = json_array_get(points, i);
        char *settings = json_to_text(json_object_get(point, "settings"));
        terminal_print_field("  ", point, "name", "  ");
        terminal_print_inline("", settings, "\n");
        free(settings);
    }
    if (count > SHOWN_POINTS) {
        printf("  and %zu more, which --json lists\n", count - SHOWN_POINTS);
    }
}

static void print_failures(const json_t *findings)
{
    double rows = number_of(findings, "failed_rows");
    printf("failing   %.0f row%s\n", rows, rows == 1 ? "" : "s");

    bool is_sweep = json_array_size(json_object_get(findings, "points")) > 1;
    const json_t *failures = json_object_get(findings, "failures");
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *failure = json_array_get(failures, i);
        terminal_print_field("  ", failure, "message", "");
        if (is_sweep) {
            terminal_print_field(" (first at the point ", failure, "point", ")");
        }
        printf("\n");
    }
    if (rows > (double)json_array_size(failures)) {
        printf("  and %.0f more\n", rows - (double)json_array_size(failures));
    }
}

static void print_prompts(const json_t *prompts)
{
    for (size_t i = 0; i < json_array_size(prompts); i++) {
        const json_t *prompt = json_array_get(prompts, i);
        const json_t *text = json_object_get(prompt, "text");
        terminal_print_field("--- ", prompt, "id", "");
        if (json_object_get(prompt, "point")) {
            terminal_print_field(" at ", prompt, "point", "");
        }
        printf(" (");
        if (json_object_get(prompt, "file")) {
            terminal_print_field("", prompt, "file", ": ");
        }
        printf("line %.0f, %s, %zu tokens", number_of(prompt, "line"),
               json_is_true(json_object_get(prompt, "chat")) ? "chat" : "raw",
               json_array_size(json_object_get(prompt, "token_ids")));
        if (number_of(prompt, "plain_spellings") > 0) {
            printf("; special tokens that the row spells stay text: %.0f",
                   number_of(prompt, "plain_spellings"));
        }
        printf(")\n");
        terminal_write_text(stdout, json_string_value(text), json_string_length(text));
        printf("\n%s", i + 1 == json_array_size(prompts) ? "---\n" : "");
    }
}

static void print_findings(const json_t *findings)
{
    print_prompts(json_object_get(findings, "prompts"));
    print_points(json_object_get(findings, "points"));
    printf("rows      %.0f\n", number_of(findings, "rows"));
    printf("items     %.0f\n", number_of(findings, "items"));
    printf("results   %.0f", number_of(findings, "results"));
    if (number_of(findings, "stored") > 0) {
        printf(", of which %.0f are stored", number_of(findings, "stored"));
    }
    printf("\ntokens    %.0f in prompts (the longest has %.0f), at most %.0f generated\n",
           number_of(findings, "prompt_tokens"), number_of(findings, "longest_prompt_tokens"),
           number_of(findings, "most_completion_tokens"));
    printf("memory    %.0f MB a worker is enough, %.0f MB for this job's largest batch\n",
           megabytes_of(findings, "least_memory_bytes"),
           megabytes_of(findings, "full_batch_memory_bytes"));
    printf("disk      about %.0f MB\n", megabytes_of(findings, "disk_bytes"));
    print_failures(findings);
}

/* These are only warnings, as the job may be meant for other machines. */
static void warn_of_memory(const json_t *findings, const struct cluster_options *cluster)
{
    size_t memory_bytes =
        worker_pool_fill_defaults(cluster->engine, size_max(cluster->workers, 1)).memory_bytes;
    if (number_of(findings, "least_memory_bytes") > (double)memory_bytes) {
        terminal_say("warning: a worker may use %s here, and may need %.0f MB",
                     size_text_format(memory_bytes).text,
                     megabytes_of(findings, "least_memory_bytes"));
    }
}

static void warn_of_folder(const char *out)
{
    struct error error;
    if (out && !file_check_writable_folder(out, &error)) {
        terminal_say("warning: --out cannot be written here: %s", error.message);
    }
}

static int run(const struct arguments *arguments)
{
    struct error error;
    struct cluster_options cluster = {0};
    if (!run_flags_read(arguments, &cluster, &error)) {
        return command_fail(&error);
    }

    struct check_options options = {
        .max_batch = cluster.engine.max_batch,
        .threads = worker_pool_fill_defaults(cluster.engine, size_max(cluster.workers, 1)).threads,
    };
    struct terminal_listener display;
    struct job_input input = {.listener = terminal_listener_start(&display)};
    bool is_open = arguments_number(arguments, "show", 1, MOST_SHOWN_PROMPTS,
                                    &options.shown_prompts, &error) &&
                   job_flags_open_input(arguments, false, &input, &error);
    json_t *findings = is_open ? check_job(&input, &options, &error) : NULL;
    if (!findings) {
        job_input_close(&input);
        return command_fail(&error);
    }

    json_object_set_new(findings, "defaults", defaults_display_list(input.header, &input.stats));
    defaults_display_say(input.header, input.spec, &input.stats);
    warn_of_folder(input.spec->out);
    warn_of_memory(findings, &cluster);
    job_input_close(&input);

    if (arguments_switch(arguments, "json")) {
        terminal_print_value(findings);
    } else {
        print_findings(findings);
    }

    int status = number_of(findings, "failed_rows") > 0 ? STATUS_ROWS_FAILED : STATUS_DONE;
    json_decref(findings);
    return status;
}

const struct command command_check = {
    .name = "check",
    .summary = "find what a job needs, and which rows will fail, without running it",
    .description = "Reads every row, and prints the job's points, items and tokens, the memory and "
                   "disk that it needs, and the rows that will fail. It generates nothing and "
                   "stores nothing. The exit status is 0, 2 or 3, as that of `sheaf run` would be.",
    .example = "sheaf check job.cfg --show 2\n"
               "sheaf check job.cfg --sweep temperature=0.7,1 --json",
    .operand = "[JOB.cfg]",
    .groups = {&check_flags, &job_flags, &setting_flags, &run_flags, &worker_flags, &listen_flags},
    .run = run,
};
