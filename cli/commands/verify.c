/* sheaf verify: computes a job's results again, and compares them with those stored. */
#include <inttypes.h>
#include <string.h>

#include "cli/command.h"
#include "cli/display/terminal.h"
#include "cli/display/terminal_listener.h"
#include "cli/flags/worker_flags.h"
#include "cluster/inspection/verify.h"
#include "job/plugin/spec_plugin.h"

static const struct flag flags[] = {
    {"sample", "N", "compute only N results again, chosen at random (default: all)"},
    {"model", "MODEL", "where the job's model is now; its contents must be the same"},
    {"adapter", "ADAPTER", "likewise for one of the job's adapters"},
    {"plugin", "FILE", "the job's plug-in, whose code is run only if it is named here"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

static int print_report(const struct verify_report *report, const Sheaf__JobHeader *header)
{
    uint64_t compared = report->same + report->different;
    const char *backend = header->seal->numerics->backend;

    if (header->totals->done < header->totals->total) {
        terminal_say("the job is unfinished: it has %" PRIu64 " of %" PRIu64 " results",
                     header->totals->done, header->totals->total);
    }
    if (report->too_big > 0) {
        terminal_say("%" PRIu64 " results need more --memory, and were not compared",
                     report->too_big);
    }
    if (!report->digest_holds) {
        terminal_say("mismatch: the stored results do not add up to the job's digest");
        return STATUS_FAILED;
    }
    if (report->different > 0 && strcmp(backend, "native") != 0) {
        terminal_say("%" PRIu64 " of %" PRIu64 " results differ, which is no sign of a fault: in "
                     "the numerics class of the %s backend, bits may move with the batch",
                     report->different, compared, backend);
        return STATUS_BAD_USAGE;
    }
    if (report->different > 0) {
        terminal_say("mismatch: %" PRIu64 " of %" PRIu64 " results differ", report->different,
                     compared);
        return STATUS_FAILED;
    }

    terminal_say("%s: %" PRIu64 " of %" PRIu64 " results were computed again, and have the "
                 "same bits; digest %s",
                 report->too_big > 0 ? "incomplete" : "verified", compared, header->totals->done,
                 header->totals->digest);
    return report->too_big > 0 ? STATUS_FAILED : STATUS_DONE;
}

static bool check_plugin(const struct arguments *arguments, const Sheaf__SealedPlugin *entry,
                         struct error *error)
{
    if (!entry) {
        return arguments_refuse(arguments, "plugin", "for a job without one", error);
    }
    return arguments_text(arguments, "plugin") || spec_plugin_refuse_unnamed(entry, error);
}

static int run(const struct arguments *arguments)
{
    struct error error;
    struct terminal_listener display;
    struct verify_options options = {
        .sample_count = SIZE_MAX,
        .model = arguments_text(arguments, "model"),
        .adapter = arguments_text(arguments, "adapter"),
        .listener = terminal_listener_start(&display),
    };
    bool ok = arguments_number(arguments, "sample", 1, SIZE_MAX, &options.sample_count, &error) &&
              worker_flags_read(arguments, &options.engine, &error);
    struct reader *reader = ok ? verify_open(arguments->operand, &error) : NULL;
    if (!reader) {
        return command_fail(&error);
    }

    const Sheaf__JobHeader *header = reader_header(reader);
    struct verify_report report;
    options.engine.plugin_place = arguments_text(arguments, "plugin");
    ok = check_plugin(arguments, header->seal->plugin, &error) &&
         worker_flags_check_backend(arguments, header->seal->numerics->backend, &error) &&
         verify_run(reader, &options, &report, &error);
    int status = ok ? print_report(&report, header) : command_fail(&error);

    reader_close(reader);
    return status;
}

const struct command command_verify = {
    .name = "verify",
    .summary = "compute a job's results again, and compare their bits",
    .description = "Also checks the job's files for damage. DIR may be a results.pb. Exits with 0 "
                   "when all is the same, 1 on a mismatch, and 2 when the job is of a numerics "
                   "class whose bits cannot be compared here.",
    .example = "sheaf verify runs/first --sample 100",
    .operand = "DIR",
    .groups = {&group, &worker_flags},
    .run = run,
};
