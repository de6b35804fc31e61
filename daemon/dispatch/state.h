/* The inside of a dispatcher, for the files that implement it. From the top down:
 *
 *     routing       checks each message, and passes it on
 *     assignment    moves workers between jobs, as `policy` advises
 *     endless_jobs  finds workers for direct requests, as `request_policy` advises
 *     job_driver    runs one job's coordinator against its store
 *     active_job    one job's state, and what all jobs share
 *     worker_table  the workers
 */
#pragma once

#include "daemon/dispatch/active_job.h"

struct dispatcher {
    struct shared_state shared;
    struct job_list jobs; /* the endless ones first */
    size_t endless_count;
    struct job_list forgotten; /* kept until the next poll, as reports point into them */
    struct flow_control flow_control;
    struct buffer received;
    int wake_fd;           /* store threads write to it */
    uint32_t lease_prefix; /* the upper half of the next job's lease numbers */

    /* By the clock: the last poll, and the last round of the jobs. */
    uint64_t poll_ms;
    uint64_t round_ms;
    bool needs_round;

    uint64_t review_ms; /* when the assignment was last reviewed */
};
