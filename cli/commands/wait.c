/* sheaf wait: follows a daemon's jobs to their end. */
#include "base/clock.h"
#include "cli/command.h"
#include "cli/display/job_watch.h"
#include "cli/display/progress_bar.h"
#include "cli/display/terminal.h"
#include "cli/flags/network_flags.h"

enum {
    YEAR_SECONDS = 365 * 24 * 60 * 60
};

static const struct flag flags[] = {
    {"timeout", "SECONDS", "give up after so long, with status 75; 0 only looks (default: never)"},
};

static const struct flag_group group = FLAG_GROUP("Flags", flags);

static bool read_deadline(const struct arguments *arguments, uint64_t *out, struct error *error)
{
    size_t seconds = 0;
    bool ok = arguments_number(arguments, "timeout", 0, YEAR_SECONDS, &seconds, error);
    *out = arguments_text(arguments, "timeout") ? clock_now_ms() + seconds * 1000
                                                : JOB_WATCH_NO_DEADLINE;
    return ok;
}

/* All come first, so that a mistyped id is reported before any waiting. */
static bool find_jobs(struct client *client, const struct arguments *arguments, json_t *statuses,
                      struct error *error)
{
    for (size_t i = 0; i < arguments->operand_count; i++) {
        json_t *status = client_status(client, arguments->operands[i], error);
        if (!status) {
            return false;
        }
        json_array_append_new(statuses, status);
    }
    return true;
}

static int worse_status(int a, int b)
{
    static const int worst_first[] = {STATUS_FAILED, STATUS_TIMED_OUT, STATUS_ROWS_FAILED};
    for (size_t i = 0; i < ARRAY_LENGTH(worst_first); i++) {
        if (a == worst_first[i] || b == worst_first[i]) {
            return worst_first[i];
        }
    }
    return STATUS_DONE;
}

static int await_jobs(struct client *client, const json_t *statuses, uint64_t deadline_ms)
{
    int status = STATUS_DONE;
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        const char *id = client_text(json_array_get(statuses, i), "id");
        if (json_array_size(statuses) > 1) {
            terminal_say("job %s:", id);
        }

        struct totals totals;
        struct error error = {0};
        enum job_watch_end end = job_watch(client, id, deadline_ms, &totals, &error);
        if (end == JOB_WATCH_LOST) {
            return command_fail(&error);
        }
        if (end == JOB_WATCH_COMPLETE) {
            status = worse_status(status, progress_bar_report_end(totals));
        } else {
            terminal_say_error(error.message);
            status = worse_status(status, end == JOB_WATCH_LATE ? STATUS_TIMED_OUT : STATUS_FAILED);
        }
    }
    return status;
}

static int run(const struct arguments *arguments)
{
    struct error error = {0};
    struct client client = {0};
    uint64_t deadline_ms = 0;
    json_t *statuses = json_array();

    bool ok = read_deadline(arguments, &deadline_ms, &error) &&
              network_flags_open_client(arguments, &client, &error) &&
              find_jobs(&client, arguments, statuses, &error);
    int status = ok ? await_jobs(&client, statuses, deadline_ms) : command_fail(&error);

    json_decref(statuses);
    client_close(&client);
    return status;
}

const struct command command_wait = {
    .name = "wait",
    .summary = "wait until a daemon's jobs have ended",
    .description = "It exits with 1 if a job failed or was cancelled, else with 75 if the time ran "
                   "out, else with 3 if some results hold an error.",
    .example =
        "sheaf wait 3f9a --connect tcp://127.0.0.1:7070\nsheaf wait 3f9a 77c0 --timeout 3600",
    .operand = "ID...",
    .groups = {&group, &connect_flags, &client_flags},
    .run = run,
};
