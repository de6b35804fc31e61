#include "cli/display/job_watch.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "cli/display/progress_bar.h"
#include "cli/display/terminal.h"
#include "store/status.h"

enum {
    INTERVAL_MS = 200,
    LEAST_PATIENCE_MS = 1000, /* for an answer that is asked for just before the deadline */
};

static bool is_in_state(const json_t *status, const char *state)
{
    return strcmp(client_text(status, "state"), state) == 0;
}

bool job_watch_has_ended(const json_t *status)
{
    return is_in_state(status, "complete") || is_in_state(status, "cancelled") ||
           is_in_state(status, "failed") || is_in_state(status, "stopped");
}

struct watch {
    struct progress_bar bar;
    uint64_t running_ms; /* since when; 0 until then */
    json_t *status;      /* the latest */
};

/* Takes over the status. */
static void show(struct watch *watch, json_t *status)
{
    const char *cause = client_text(status, "cause");
    if (cause[0] && !job_watch_has_ended(status) &&
        strcmp(cause, client_text(watch->status, "cause")) != 0) {
        progress_bar_stop(&watch->bar);
        terminal_say("the job is %s: %s", client_text(status, "state"), cause);
    }

    if (watch->running_ms == 0) {
        watch->bar = progress_bar_start(status_totals(status));
        watch->running_ms = is_in_state(status, "running") ? clock_now_ms() : 0;
    } else {
        progress_bar_show(&watch->bar, status_totals(status), watch->running_ms);
    }
    json_decref(watch->status);
    watch->status = status;
}

static json_t *ask_status(struct client *client, const char *id, uint64_t deadline_ms,
                          struct error *error)
{
    uint64_t left_ms = deadline_ms - size_min(deadline_ms, clock_now_ms());
    uint64_t patience_ms = client->patience_ms;
    client->patience_ms = size_min(patience_ms, size_max(left_ms, LEAST_PATIENCE_MS));
    json_t *status = client_status(client, id, error);
    client->patience_ms = patience_ms;
    return status;
}

static enum job_watch_end explain_end(const json_t *status, const char *id, struct error *error)
{
    if (is_in_state(status, "complete")) {
        return JOB_WATCH_COMPLETE;
    }

    if (!job_watch_has_ended(status)) {
        struct totals totals = status_totals(status);
        error_set(error, ERROR_SYSTEM,
                  "the time is up, and job %s is %s, with %" PRIu64 " of %" PRIu64 " results", id,
                  client_text(status, "state"), totals.done, totals.total);
        return JOB_WATCH_LATE;
    }

    const char *cause = client_text(status, "cause");
    error_set(error, ERROR_SYSTEM, "the job %s%s%s; `sheaf resume %s` continues it",
              is_in_state(status, "failed") ? "failed" : "was cancelled", cause[0] ? ": " : "",
              cause, id);
    return JOB_WATCH_STOPPED;
}

enum job_watch_end job_watch(struct client *client, const char *id, uint64_t deadline_ms,
                             struct totals *out, struct error *error)
{
    struct watch watch = {0};
    json_t *status = NULL;
    while ((status = ask_status(client, id, deadline_ms, error))) {
        if (!watch.status && is_in_state(status, "waiting")) {
            terminal_say("waiting for the job's end; it goes on if this command is stopped");
        }
        show(&watch, status);
        if (job_watch_has_ended(status) || clock_now_ms() >= deadline_ms) {
            break;
        }
        clock_sleep_ms(INTERVAL_MS);
    }
    progress_bar_stop(&watch.bar);

    enum job_watch_end end = clock_now_ms() >= deadline_ms ? JOB_WATCH_LATE : JOB_WATCH_LOST;
    if (status) {
        end = explain_end(status, id, error);
    }
    *out = status_totals(status);
    json_decref(watch.status);
    return end;
}

void job_watch_explain_priority(const json_t *status)
{
    const json_t *priority = json_object_get(status, "priority");
    const json_t *shared = json_object_get(status, "shared_priority");
    if (shared && !json_equal(priority, shared)) {
        terminal_say("priority %lld orders your own jobs; against other owners' it counts as %lld, "
                     "unless an administrator names it",
                     json_integer_value(priority), json_integer_value(shared));
    }
}
