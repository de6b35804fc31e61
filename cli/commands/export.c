#include "daemon/export/export.h"
#include "base/memory.h"
#include "cli/command.h"

static const struct flag flags[] = {
    {"format", "jsonl|csv|openai|pb|text|continuations|continuation-ids",
     "the last two make a prompt file that scores the results (default jsonl)"},
    {"provenance", NULL, "add how each result was computed, which differs between runs"},
};

static const struct flag_group group = {
    .title = "Flags",
    .flags = flags,
    .count = ARRAY_LENGTH(flags),
};

static int run(const struct arguments *arguments)
{
    struct error error;
    const char *name = arguments_text(arguments, "format");
    const struct export_format *format =
        name == NULL ? &export_jsonl : export_format_find(name, &error);

    if (format == NULL ||
        !export_folder(arguments->operands[0], format, arguments_switch(arguments, "provenance"),
                       stdout, &error)) {
        return command_fail(&error);
    }
    return STATUS_DONE;
}

const struct command command_export = {
    .name = "export",
    .summary = "write a job's results so far, in input order",
    .description = "Results go to standard output. The job may be running or unfinished.",
    .example = "sheaf export runs/first > results.jsonl",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .groups = {&group},
    .run = run,
};
