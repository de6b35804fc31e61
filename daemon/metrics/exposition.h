/* The daemon's figures in Prometheus's text format, version 0.0.4. */
#pragma once

#include "base/buffer.h"
#include "daemon/service/queue.h"

enum {
    /* Jobs and workers past these have no series of their own, but count in the totals. */
    EXPOSITION_MOST_JOBS = 100,
    EXPOSITION_MOST_WORKERS = 256,
    EXPOSITION_LABEL_BYTES = 128, /* a longer value is cut */
};

/* Without `names_jobs`, no job has a series of its own. */
void exposition_append(struct buffer *out, const struct queue *queue, bool names_jobs,
                       const struct transport_counters *transport);
