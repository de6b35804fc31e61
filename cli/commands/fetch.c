/* sheaf fetch: copies a daemon's job into a job folder. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/display/failures_display.h"
#include "cli/display/terminal.h"
#include "cli/display/terminal_listener.h"
#include "cli/display/thinking_display.h"
#include "cli/flags/network_flags.h"
#include "cluster/client/job_download.h"
#include "results/export/destination.h"

static const struct flag flags[] = {
    {"out", "DIR", "the job folder to make, or to bring up to date"},
    {"update", NULL, "replace another job in that folder, which `sheaf restore` brings back"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

static int run(const struct arguments *arguments)
{
    struct error error = {0};
    const char *folder = arguments_text(arguments, "out");
    if (!folder) {
        error_set(&error, ERROR_BAD_INPUT, "fetch needs --out DIR");
        return command_fail(&error);
    }
    if (!destination_check_job_folder(folder, &error)) {
        return command_fail(&error);
    }

    struct download_target target = {folder, arguments_switch(arguments, "update")};
    struct client client;
    struct totals totals;
    struct terminal_listener display;
    bool ok = network_flags_open_client(arguments, &client, &error) &&
              job_download(&client, arguments->operand, target, terminal_listener_start(&display),
                           &totals, &error);
    client_close(&client);
    if (!ok) {
        return command_fail(&error);
    }

    if (totals.done == totals.total) {
        int status = progress_bar_report_end(totals);
        thinking_display_say_for(totals, folder);
        if (status == STATUS_ROWS_FAILED) {
            failures_display_say(folder);
        }
        return status;
    }
    terminal_say("%s has %" PRIu64 " of %" PRIu64 " results; fetch again later for the rest",
                 folder, totals.done, totals.total);
    return STATUS_DONE;
}

const struct command command_fetch = {
    .name = "fetch",
    .summary = "copy a daemon's job into a job folder",
    .description = "The folder is like one of `sheaf run`. The job may be unfinished; the same "
                   "command later adds the rest.",
    .example = "sheaf fetch 3f9a --out runs/first --connect tcp://127.0.0.1:7070",
    .operand = "ID",
    .groups = {&group, &connect_flags, &client_flags},
    .run = run,
};
