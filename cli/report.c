#include "daemon/report/report.h"

#include <stdio.h>

#include "base/memory.h"
#include "cli/command.h"
#include "cli/report_display.h"

static const struct flag flags[] = {
    {"json", NULL, "print one JSON object instead of tables"},
};

static const struct flag_group group = {
    .title = "Flags",
    .flags = flags,
    .count = ARRAY_LENGTH(flags),
};

static void print_json(const struct report *report)
{
    struct buffer text = {0};
    report_append_json(report, &text);
    puts(text.data);
    buffer_free(&text);
}

static int run(const struct arguments *arguments)
{
    struct error error;
    struct report *report = report_create(arguments->operands[0], &error);
    if (report == NULL) {
        return command_fail(&error);
    }

    if (arguments_switch(arguments, "json")) {
        print_json(report);
    } else {
        report_display_print(report);
    }

    report_free(report);
    return STATUS_DONE;
}

const struct command command_report = {
    .name = "report",
    .summary = "measure a job's results, and compare the points of a sweep",
    .description = "Gives length, perplexity, repetition, diversity and speed for each point, with "
                   "seeds pooled, and exact match where rows have a \"reference\". Each has a 95% "
                   "interval, and a difference from the first point that is paired by prompt. The "
                   "job may be running or unfinished.",
    .example = "sheaf report runs/compare",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .groups = {&group},
    .run = run,
};
