/* sheaf report: measures a job's results. */
#include "results/report/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/display/report_display.h"
#include "cli/display/terminal.h"
#include "results/report/page/page.h"

static const struct flag flags[] = {
    {"json", NULL, "print one JSON object instead of tables"},
    {"html", "FILE", "also write one self-contained page, with charts and sample outputs"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

static void print_json(const struct report *report)
{
    struct buffer text = {0};
    report_append_json(report, &text);
    terminal_print_json(text.data);
    buffer_free(&text);
}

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

static int run(const struct arguments *arguments)
{
    struct error error;
    struct report *report = report_create(arguments->operands, arguments->operand_count, &error);
    if (report == NULL) {
        return command_fail(&error);
    }

    const char *page_path = arguments_text(arguments, "html");
    if (page_path != NULL && !write_page(report, page_path, &error)) {
        report_free(report);
        return command_fail(&error);
    }

    if (arguments_switch(arguments, "json")) {
        print_json(report);
    } else {
        report_display_print(report);
    }

    if (report->malformed_reference_count > 0) {
        terminal_say(
            "exact match leaves out %" PRIu64 " of the rows, first that of index %" PRIu64
            ": a reference must be a text, a number, a boolean or a list of those; it is the "
            "field \"reference\", or the one that the job names with --reference-field",
            report->malformed_reference_count, report->first_malformed_reference);
    }

    report_free(report);
    return STATUS_DONE;
}

const struct command command_report = {
    .name = "report",
    .summary = "measure a job's results, and compare the points of a sweep",
    .description = "Gives length, perplexity, repetition, diversity and speed for each point, with "
                   "seeds pooled, and exact match where rows have a \"reference\". Each has a 95% "
                   "interval (but for speed), and a difference from the first point that is paired "
                   "by prompt. The "
                   "job may be running or unfinished.",
    .example = "sheaf report runs/compare\n"
               "sheaf report runs/compare --html compare.html",
    .operand = "DIR...",
    .groups = {&group},
    .run = run,
};
