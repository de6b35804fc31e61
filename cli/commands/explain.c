/* sheaf explain: what each step of a decoding method does to one prompt's next token. */
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "cli/command.h"
#include "cli/display/defaults_display.h"
#include "cli/display/explanation_display.h"
#include "cli/display/terminal.h"
#include "cli/display/terminal_listener.h"
#include "cli/flags/job_flags.h"
#include "cli/flags/worker_flags.h"
#include "cluster/worker_pool.h"
#include "job/plugin/spec_plugin.h"

enum {
    DEFAULT_TOP = 10,
    MOST_TOP = 1000000,
};

static const struct flag flags[] = {
    {"row", "N", "explain the row of this number, from 0 (default: the first)"},
    {"id", "ID", "explain the row with this id"},
    {"point", "NAME", "explain this point of a sweep (default: the first)"},
    {"sample", "N", "draw the token as this sample would, from 0 (default: 0)"},
    {"top", "N", "show the N likeliest tokens of the first and of the last column (default: 10)"},
    {"json", NULL, "print JSON"},
};

static const struct flag_group explain_flags = FLAG_GROUP("Explain flags", flags);

struct explain_options {
    size_t row_index;
    const char *row_id; /* NULL to go by the index */
    const char *point;  /* NULL for the first */
    size_t sample;
    size_t top;
    bool as_json;
    struct engine_options engine;
};

static bool read_options(const struct arguments *arguments, struct explain_options *out,
                         struct error *error)
{
    *out = (struct explain_options){
        .row_id = arguments_text(arguments, "id"),
        .point = arguments_text(arguments, "point"),
        .top = DEFAULT_TOP,
        .as_json = arguments_switch(arguments, "json"),
    };
    if (out->row_id && arguments_text(arguments, "row")) {
        return error_set(error, ERROR_BAD_INPUT, "--row and --id both choose the row; give one");
    }

    return arguments_number(arguments, "row", 0, INT64_MAX, &out->row_index, error) &&
           arguments_number(arguments, "sample", 0, UINT32_MAX, &out->sample, error) &&
           arguments_number(arguments, "top", 1, MOST_TOP, &out->top, error) &&
           worker_flags_read(arguments, &out->engine, error);
}

/* Takes a point's whole name, or else the first that begins with `name` and a comma. */
static bool find_point(const Sheaf__JobHeader *header, const char *name, uint32_t *id,
                       struct error *error)
{
    struct suggestion suggestion = suggest_start(name);
    const Sheaf__Point *found = NULL;
    size_t size = strlen(name);

    for (size_t i = 0; i < header->n_points; i++) {
        const Sheaf__Point *point = header->points[i];
        bool starts_so = strncmp(point->name, name, size) == 0;
        if (starts_so && (point->name[size] == '\0' || (!found && point->name[size] == ','))) {
            found = point;
        }
        suggest_offer(&suggestion, point->name);
        suggest_offer(&suggestion, point->group ? point->group : point->name);
    }

    if (!found) {
        suggest_fail(&suggestion, "point", ERROR_BAD_INPUT, error);
        return error_prefix(error, "--point takes a name that `sheaf check` lists");
    }
    *id = found->id;
    return true;
}

static bool explain_row(struct job_input *input, const Sheaf__Row *row,
                        const struct explain_options *options, struct error *error)
{
    if (!spec_plugin_check_named(input->spec, error) || !job_input_seal_row(input, row, error)) {
        return false;
    }
    const Sheaf__JobHeader *header = input->header;
    defaults_display_say(header, input->spec, &input->stats);

    struct explainer_request request = {
        .header = header, .row = row, .sample = (uint32_t)options->sample, .top = options->top};
    if (options->point && !find_point(header, options->point, &request.point_id, error)) {
        return false;
    }
    if (header->n_points > 1) {
        terminal_say("explaining the point %s, one of %zu", header->points[request.point_id]->name,
                     header->n_points);
    }

    struct engine_options engine = worker_pool_fill_defaults(options->engine, 1);
    engine.plugin_place = input->spec->plugin_file;
    struct explainer_report report;
    bool ok = explainer_run(&request, &engine, &report, error);

    /* The steps before a failure are what explains it. */
    if (report.explanation.step_count > 0 && options->as_json) {
        explanation_display_json(&report);
    } else if (report.explanation.step_count > 0) {
        explanation_display_table(&report);
    }
    fflush(stdout);

    explainer_report_free(&report);
    return ok;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    struct explain_options options;
    if (!read_options(arguments, &options, &error)) {
        return command_fail(&error);
    }

    struct terminal_listener display;
    struct job_input input = {.listener = terminal_listener_start(&display)};
    bool is_open = job_flags_open_input(arguments, false, &input, &error);
    const Sheaf__Row *row =
        is_open ? job_input_find_row(&input, options.row_id, options.row_index, &error) : NULL;
    bool ok = row && explain_row(&input, row, &options, &error);

    job_input_close(&input);
    return ok ? STATUS_DONE : command_fail(&error);
}

const struct command command_explain = {
    .name = "explain",
    .summary = "show what each setting does to one prompt's next token",
    .description = "Prints the likeliest next tokens with their probability under the model, after "
                   "guidance and contrast, and after each rule in turn, and marks the token that "
                   "`sheaf run` would take. Nothing is stored.",
    .example = "sheaf explain --model openai-community/gpt2 --prompt 'The sky is' --top-p 0.5\n"
               "sheaf explain job.cfg --row 3 --top 20 --json",
    .operand = "[JOB.cfg]",
    .groups = {&explain_flags, &job_flags, &setting_flags, &worker_flags},
    .run = run,
};
