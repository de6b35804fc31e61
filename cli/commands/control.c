/* sheaf cancel, resume, remove and drain: one request each to a daemon. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "cli/command.h"
#include "cli/display/job_watch.h"
#include "cli/display/terminal.h"
#include "cli/flags/network_flags.h"
#include "cluster/client/client.h"
#include "store/status.h"

enum {
    STOPPING_INTERVAL_MS = 50
};

static const struct flag flags[] = {
    {"priority", "N", "give the job this priority"},
    {"worker-tag", "TAG", "ask for these workers' tags instead, or with '' for none; repeatable"},
    {"retry-failed", NULL, "run its failed items again, even if the job is complete"},
};

static const struct flag_group resume_flags = FLAG_GROUP("Flags", flags);

static const struct flag host_flag = {"host", "HOST", "drain all the workers of this host"};
static const struct flag_group drain_flags = {.title = "Flags", .flags = &host_flag, .count = 1};

/* Waits for a cancelled job's last commit, so that the counts are final. */
static bool print_state(struct client *client, const Sheaf__Request *request, struct error *error)
{
    const char *id = request->job_id;
    json_t *status = NULL;
    while ((status = client_status(client, id, error)) &&
           strcmp(client_text(status, "state"), "stopping") == 0) {
        json_decref(status);
        clock_sleep_ms(STOPPING_INTERVAL_MS);
    }
    if (!status) {
        return false;
    }

    struct totals totals = status_totals(status);
    terminal_say("job %s is %s, with %" PRIu64 " of %" PRIu64 " results stored", id,
                 client_text(status, "state"), totals.done, totals.total);
    if (request->has_priority) {
        job_watch_explain_priority(status);
    }
    json_decref(status);
    return true;
}

/* The request names the job by its whole id, so that a repetition cannot reach another. */
static int request_for_job(const struct arguments *arguments, Sheaf__Request__Verb verb)
{
    struct error error = {0};
    struct client client = {0};
    Sheaf__Request request = client_request(verb, NULL);
    struct worker_tags tags = {0};
    json_t *status = NULL;

    bool ok = network_flags_read_priority(arguments, &request, &error) &&
              network_flags_read_worker_tags(arguments, &tags, &request, &error) &&
              network_flags_open_client(arguments, &client, &error) &&
              (status = client_status(&client, arguments->operand, &error));
    request.job_id = (char *)client_text(status, "id");
    ok = ok && client_ask(&client, request, &error);
    if (ok && verb == SHEAF__REQUEST__VERB__VERB_REMOVE) {
        terminal_say("job %s was removed", request.job_id);
    } else if (ok) {
        ok = print_state(&client, &request, &error);
    }

    json_decref(status);
    client_close(&client);
    return ok ? STATUS_DONE : command_fail(&error);
}

static int cancel_job(const struct arguments *arguments)
{
    return request_for_job(arguments, SHEAF__REQUEST__VERB__VERB_CANCEL);
}

static int resume_job(const struct arguments *arguments)
{
    Sheaf__Request__Verb verb = arguments_switch(arguments, "retry-failed")
                                    ? SHEAF__REQUEST__VERB__VERB_RETRY
                                    : SHEAF__REQUEST__VERB__VERB_RESUME;
    return request_for_job(arguments, verb);
}

static int remove_job(const struct arguments *arguments)
{
    return request_for_job(arguments, SHEAF__REQUEST__VERB__VERB_REMOVE);
}

static int drain_worker(const struct arguments *arguments)
{
    Sheaf__Request request = client_request(SHEAF__REQUEST__VERB__VERB_DRAIN, NULL);
    request.worker = (char *)arguments->operand;
    request.host = (char *)arguments_text(arguments, "host");

    struct error error = {0};
    if (!request.worker == !request.host) {
        error_set(&error, ERROR_BAD_INPUT, "drain needs either WORKER or --host HOST");
        return command_fail(&error);
    }

    struct client client = {0};
    bool ok = arguments_check_single(arguments, "host", &error) &&
              network_flags_open_client(arguments, &client, &error) &&
              client_ask(&client, request, &error);
    client_close(&client);
    if (!ok) {
        return command_fail(&error);
    }

    if (request.host) {
        terminal_say("the workers of %s will finish what they hold, and leave", request.host);
    } else {
        terminal_say("worker %s will finish what it holds, and leave", request.worker);
    }
    return STATUS_DONE;
}

const struct command command_cancel = {
    .name = "cancel",
    .summary = "stop a daemon's job, and keep its results so far",
    .example = "sheaf cancel 3f9a --connect tcp://127.0.0.1:7070",
    .operand = "ID",
    .groups = {&connect_flags, &client_flags},
    .run = cancel_job,
};

const struct command command_resume = {
    .name = "resume",
    .summary = "continue a cancelled or failed job, or change a job's priority",
    .example = "sheaf resume 3f9a --connect tcp://127.0.0.1:7070\nsheaf resume 3f9a --priority 5\n"
               "sheaf resume 3f9a --retry-failed",
    .operand = "ID",
    .groups = {&resume_flags, &connect_flags, &client_flags},
    .run = resume_job,
};

const struct command command_remove = {
    .name = "remove",
    .summary = "delete a job and its results from a daemon",
    .description = "An unfinished job must be cancelled first, unless it is paused.",
    .example = "sheaf remove 3f9a --connect tcp://127.0.0.1:7070",
    .operand = "ID",
    .groups = {&connect_flags, &client_flags},
    .run = remove_job,
};

const struct command command_drain = {
    .name = "drain",
    .summary = "have a worker, or a host's, finish what it holds and leave",
    .description =
        "WORKER and HOST are as `sheaf status` lists them. Only administrators may drain.",
    .example = "sheaf drain node7:4242 --connect tcp://127.0.0.1:7070\nsheaf drain --host node7",
    .operand = "[WORKER]",
    .groups = {&drain_flags, &connect_flags, &client_flags},
    .run = drain_worker,
};
