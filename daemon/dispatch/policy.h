/* Which job a worker should serve.
 *
 * A higher priority goes first. An owner's jobs of one priority form a share, and such shares get
 * equal numbers of workers; where that does not come out even, as with one worker and two shares,
 * they take turns with the odd ones, so that over time each has had as much. A share's workers are
 * divided among its jobs in the same way, by the owner's own priorities.
 * A turn lasts long enough to be worth loading a model for.
 * These are pure functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define POLICY_NO_JOB SIZE_MAX

/* What a job has for the worker in question. */
enum policy_offer {
    OFFER_NONE,    /* the worker cannot serve it */
    OFFER_STANDBY, /* others hold all its items, though one of them may yet fail or straggle */
    OFFER_WORK,
};

struct policy_share {
    uint64_t id;
    size_t workers; /* these two as for a job, over all the share's */
    uint64_t served_ms;
};

struct policy_job {
    enum policy_offer offer;
    int priority;
    struct policy_share share;
    int own_priority;   /* within the share */
    size_t workers;     /* that serve it, not counting the one in question */
    uint64_t served_ms; /* summed over its workers */
};

struct policy_worker {
    size_t job;               /* the position of the one it serves, or POLICY_NO_JOB */
    uint64_t turn_ms;         /* how long it has served that job, loading aside */
    uint64_t slowest_load_ms; /* of any job */
};

/* The position of the job to serve from now on, or POLICY_NO_JOB. Earlier jobs win ties. */
size_t policy_choose(const struct policy_job *jobs, size_t job_count,
                     const struct policy_worker *worker, uint64_t slice_ms);

/* The `served_ms` for a job or share that arrives or comes back from a pause. It joins the end of
 * the round, and can claim nothing for the time that it was away. */
uint64_t policy_entry_ms(const struct policy_job *jobs, size_t job_count, int priority);
