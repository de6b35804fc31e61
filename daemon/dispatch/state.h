/* The inside of a dispatcher, for the files that implement it:
 *
 *     routing    checks each message, and passes it on
 *     assignment   moves workers between jobs, as `policy` advises
 *     session    one job: its coordinator, and through `store_thread` its store
 *     registry   the workers
 */
#pragma once

#include "base/buffer.h"
#include "daemon/dispatch/dispatcher.h"
#include "daemon/dispatch/flow_control.h"
#include "daemon/dispatch/worker_table.h"

enum {
    /* A result is copied on its way, from message to store to SQLite's cache, so the memory that
     * results take is about three times this. */
    RESULT_BUDGET_BYTES = 16 << 20
};

struct session_list {
    struct session **sessions;
    size_t count;
    size_t capacity;
};

struct dispatcher {
    struct transport *transport;
    struct dispatcher_options options; /* with the defaults filled in */
    int wake_fd;                       /* for the clerks */
    struct buffer received;

    struct session_list jobs;
    struct session_list forgotten; /* kept until the next poll, as reports point into them */
    struct registry registry;
    struct budget *budget;
    bool is_short_of_room; /* so commits are made early */
    struct dispatcher_counters counters;

    uint64_t now_ms;   /* its own time, which leaves out its stalls */
    uint64_t poll_ms;  /* by clock_now_ms, the last poll, */
    uint64_t round_ms; /* and the last round of the jobs */
    bool owes_round;

    uint64_t review_ms; /* when assignment was last reviewed */
    bool owes_review;
};

/* NULL for a job that is not listed. */
struct session *dispatcher_session(const struct dispatcher *dispatcher, const char *job_id);
