/* The daemon's status as JSON, made from memory alone. docs/reference/daemon.md has its fields. */
#pragma once

#include <jansson.h>

#include "daemon/service/queue.h"

/* {"jobs": [...], "workers": [...]}, with nothing of the jobs that the caller may not access. */
json_t *status_json_of_queue(const struct queue *queue, const struct caller *caller);

/* An element of `jobs`, with the job's header. */
json_t *status_json_of_job(const struct queue *queue, const struct queued_job *job);

/* The part of that element which the metrics show too. */
struct job_status {
    const char *state; /* a constant */
    struct totals totals;
};

struct job_status status_json_summary(const struct queue *queue, const struct queued_job *job);
