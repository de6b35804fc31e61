/* sheaf export: writes a job's results in one of several formats. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/display/terminal.h"
#include "results/export/registry.h"

static const struct flag flags[] = {
    {"format", FLAG_CHOICES,
     "the last two make a prompt file that scores the results (default jsonl)"},
    {"provenance", NULL, "add how each result was computed, which differs between runs"},
    {"no-spreadsheet-guard", NULL,
     "write exact CSV, with no apostrophe before text that a spreadsheet would run"},
    {"partial", NULL, "accept an unfinished job, and exit with 0"},
};

static const char *format_at(const char *flag, size_t index)
{
    (void)flag;
    return export_registry_name_at(index);
}

static const struct flag_group group = {"Flags", flags, ARRAY_LENGTH(flags),
                                        .choice_at = format_at};

static int report_unfinished(const char *folder, const Sheaf__Totals *totals)
{
    terminal_say("the job in %s is unfinished: it has %" PRIu64 " of %" PRIu64
                 " results; finish it, or give --partial to accept that",
                 folder, totals->done, totals->total);
    return STATUS_UNFINISHED;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    const char *folder = arguments->operand;
    const char *name = arguments_text(arguments, "format");
    const struct export_format *format = export_registry_find(name ? name : "jsonl", &error);
    struct export_options options = {
        .provenance = arguments_switch(arguments, "provenance"),
        .no_spreadsheet_guard = arguments_switch(arguments, "no-spreadsheet-guard"),
    };

    struct reader *reader = format == NULL ? NULL : reader_open(folder, &error);
    if (reader == NULL || !export_registry_check(format, options, &error) ||
        !export_results(reader, format, options, stdout, &error)) {
        reader_close(reader);
        return command_fail(&error);
    }

    const Sheaf__Totals *totals = reader_header(reader)->totals;
    bool is_accepted = totals->done == totals->total || arguments_switch(arguments, "partial");
    int status = is_accepted ? STATUS_DONE : report_unfinished(folder, totals);
    reader_close(reader);
    return status;
}

const struct command command_export = {
    .name = "export",
    .summary = "write a job's results, in input order",
    .description = "Results go to standard output. If the job is unfinished, those so far are "
                   "written, and the exit status is 3.",
    .example = "sheaf export runs/first > results.jsonl",
    .operand = "DIR",
    .groups = {&group},
    .run = run,
};
