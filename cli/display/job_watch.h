/* Following a daemon's job to its end, with its progress on standard error. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cluster/client/client.h"
#include "store/totals.h"

#define JOB_WATCH_NO_DEADLINE UINT64_MAX

enum job_watch_end {
    JOB_WATCH_COMPLETE,
    JOB_WATCH_STOPPED, /* it failed or was cancelled; this and the next two fill the error */
    JOB_WATCH_LATE,    /* the deadline has passed */
    JOB_WATCH_LOST,    /* the daemon has not answered, or no longer has the job */
};

/* Whether the status, a daemon's or a folder's, is that of a job that will not go on by itself. */
bool job_watch_has_ended(const json_t *status);

/* `deadline_ms` is by clock_now_ms. */
enum job_watch_end job_watch(struct client *client, const char *id, uint64_t deadline_ms,
                             struct totals *out, struct error *error);

/* Tells the user if only a part of the job's priority counts against other owners. */
void job_watch_explain_priority(const json_t *status);
