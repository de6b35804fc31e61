/* Whether a worker should answer direct requests, and for which model.
 *
 * Each model's requests are an endless job. One that has requests and no worker gets one at once.
 * While stored jobs have work too, requests keep up to half of the workers, and take turns with
 * those jobs for any more. A turn is short, since clients wait, but longer than a load.
 * This is a pure function. */
#pragma once

#include "daemon/dispatch/policy.h"

/* What an endless job would lack without the worker in question. */
enum request_need {
    NEED_UNABLE, /* the worker cannot serve it */
    NEED_NONE,
    NEED_HELP,   /* its other workers have room for its requests, but would be slower alone */
    NEED_ROOM,   /* they have no room for some */
    NEED_WORKER, /* some would never be answered */
};

struct request_job {
    enum request_need need;
    size_t workers;     /* that serve it, not counting the one in question */
    uint64_t waited_ms; /* with NEED_WORKER, for how long */
    uint64_t quiet_ms;  /* since it last had a request under way */
};

struct request_worker {
    size_t job;           /* the position of the endless job that it serves, or POLICY_NO_JOB */
    bool is_free;         /* it serves no job of either kind */
    bool has_stored_work; /* a stored job has work for it */
    bool owes_turn;       /* it came to its stored job from an endless one */
    uint64_t overstay_ms; /* which kept it for so long after its turn */
    uint64_t turn_ms;
    uint64_t slowest_load_ms;

    /* How many other workers serve each kind of job. */
    size_t others_on_endless;
    size_t others_on_stored;
};

/* The position of the endless job to serve from now on. POLICY_NO_JOB leaves it to stored jobs. */
size_t request_policy_choose(const struct request_job *jobs, size_t job_count,
                             const struct request_worker *worker, uint64_t slice_ms);
