/* sheaf report: measures a job's results. */
#include "results/report/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/display/report_output.h"
#include "cli/display/terminal.h"
#include "cli/flags/task_flags.h"
#include "results/report/page/page.h"

/* In place and not by renaming, since the path may be a link or a pipe. */
static bool write_page(const struct report *report, const char *path, struct error *error)
{
    FILE *file = fopen(path, "we");
    if (file == NULL) {
        return error_set_errno(error, "writing %s", path);
    }

    struct buffer page = {0};
    page_append(&page, report);
    bool is_written = fwrite(page.data, 1, page.size, file) == page.size;
    bool ok = (fclose(file) == 0 && is_written) || error_set_errno(error, "writing %s", path);
    buffer_free(&page);
    return ok;
}

static struct report *create_report(const struct arguments *arguments, struct error *error)
{
    struct task_request task = {0};
    struct report *report = NULL;
    if (task_flags_read(arguments, &task, error)) {
        report = report_create(arguments->operands, arguments->operand_count, &task.options, error);
    }
    task_flags_free(&task);
    return report;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    struct report_output_options output;
    if (!report_output_read_flags(arguments, &output, &error)) {
        return command_fail(&error);
    }

    struct report *report = create_report(arguments, &error);
    if (report == NULL) {
        return command_fail(&error);
    }

    const char *page_path = arguments_text(arguments, "html");
    if ((page_path != NULL && !write_page(report, page_path, &error)) ||
        !report_output_print(report, &output, &error)) {
        report_free(report);
        return command_fail(&error);
    }

    for (size_t i = 0; i < json_array_size(report->warnings); i++) {
        terminal_warn(NULL, json_string_value(json_array_get(report->warnings, i)));
    }
    if (report->malformed_reference_count > 0) {
        terminal_say(
            "accuracy leaves out %" PRIu64 " of the rows, first that of index %" PRIu64
            ": a reference must be a text, a number, a boolean or a list of those; it is the "
            "field \"reference\", or the one that the job names with --reference-field",
            report->malformed_reference_count, report->first_malformed_reference);
    }

    report_free(report);
    return STATUS_DONE;
}

const struct command command_report = {
    .name = "report",
    .summary = "measure results, and compare the points of a sweep or several jobs",
    .description = "Gives each point's quality and cost, with seeds pooled: accuracy where rows "
                   "have a \"reference\", length, perplexity, repetition and diversity. Each has a "
                   "95% interval, and a difference from the first point that is paired by prompt. "
                   "Several jobs are compared on the rows that they share, paired by id. A job "
                   "may be running or unfinished.",
    .example = "sheaf report runs/compare\n"
               "sheaf report runs/small runs/large --html compare.html\n"
               "sheaf report runs/compare --format latex --measures perplexity,diversity",
    .operand = "DIR...",
    .groups = {&report_output_flags, &task_flags},
    .run = run,
};
