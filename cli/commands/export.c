/* sheaf export: writes a job's results in one of several formats. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/display/terminal.h"
#include "results/export/destination.h"
#include "results/export/registry.h"

static const struct flag flags[] = {
    {"out", "FILE", "write this file, whose name gives the format (default: standard output)"},
    {"format", FLAG_CHOICES,
     "the last two make a prompt file that scores the results (default jsonl)"},
    {"fields", "NAMES", "write only these, such as id,topic,text,error.code"},
    {"failed", NULL, "write only the results that have an error"},
    {"cut", NULL, "write only the results that reached max_tokens or the end of the context"},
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

static struct export_options read_options(const struct arguments *arguments)
{
    struct export_options options = {.fields = arguments_text(arguments, "fields")};
    options.given |= options.fields ? EXPORT_FIELDS : 0;
    options.given |= arguments_switch(arguments, "failed") ? EXPORT_FAILED : 0;
    options.given |= arguments_switch(arguments, "cut") ? EXPORT_CUT : 0;
    options.given |= arguments_switch(arguments, "provenance") ? EXPORT_PROVENANCE : 0;
    options.given |= arguments_switch(arguments, "no-spreadsheet-guard") ? EXPORT_NO_GUARD : 0;
    return options;
}

static const struct export_format *choose_format(const char *name, const char *out,
                                                 struct error *error)
{
    if (out && !name) {
        return export_registry_find_for_file(out, error);
    }
    return export_registry_find(name ? name : "jsonl", error);
}

static bool write_export(const struct arguments *arguments, struct reader *reader,
                         struct error *error)
{
    const char *out = arguments_text(arguments, "out");
    if (out && out[0] == '\0') {
        return error_set(error, ERROR_BAD_INPUT, "--out needs the name of a file");
    }

    struct export_options options = read_options(arguments);
    const struct export_format *format =
        choose_format(arguments_text(arguments, "format"), out, error);
    if (!format || !export_registry_check(format, options, error) ||
        !arguments_check_single(arguments, "out", error) ||
        !arguments_check_single(arguments, "fields", error)) {
        return false;
    }
    return out ? destination_write(out, arguments->operand, reader, format, options, error)
               : export_results(reader, format, options, stdout, error);
}

static int run(const struct arguments *arguments)
{
    struct error error;
    const char *folder = arguments->operand;
    struct reader *reader = reader_open(folder, &error);
    if (reader == NULL || !write_export(arguments, reader, &error)) {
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
    .description = "Results go to standard output, or to the file that --out names, which is "
                   "replaced in one step. If the job is unfinished, those so far are "
                   "written, and the exit status is 3.",
    .example = "sheaf export runs/first --out results.jsonl\n"
               "sheaf export runs/first --failed --fields id,error.message",
    .operand = "DIR",
    .groups = {&group},
    .run = run,
};
