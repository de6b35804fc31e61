#include "daemon/dispatch/request_policy.h"

#include "base/bounds.h"

enum {
    /* A turn lasts this long, or a slice if that is shorter, but at least so many loads. */
    TURN_MS = 10 * 1000,
    LOADS_PER_TURN = 4,

    /* How long a job waits for a free worker before it takes one that has another model loaded,
     * and before it takes one that computes a stored job. */
    SPARE_WORKER_WAIT_MS = 100,
    BUSY_WORKER_WAIT_MS = 400,
};

struct choice {
    const struct request_worker *worker;
    struct request_job own;
    struct request_job rival; /* the other job with the greatest need */
    uint64_t turn_ms;
    bool has_had_turn;
};

static size_t find_rival(const struct request_job *jobs, size_t job_count, size_t own)
{
    size_t best = POLICY_NO_JOB;

    for (size_t i = 0; i < job_count; i++) {
        if (i != own &&
            (best == POLICY_NO_JOB || jobs[i].need > jobs[best].need ||
             (jobs[i].need == jobs[best].need && jobs[i].waited_ms > jobs[best].waited_ms))) {
            best = i;
        }
    }
    return best;
}

/* Whether requests would have no more than half of the workers, with this one. */
static bool is_within_half(const struct request_worker *worker)
{
    return worker->others_on_endless < worker->others_on_stored;
}

static bool has_waited(const struct request_job *job, uint64_t wait_ms)
{
    return job->need == NEED_WORKER && job->waited_ms >= wait_ms;
}

static bool leaves_stored_work(const struct choice *choice)
{
    const struct request_worker *worker = choice->worker;
    if (has_waited(&choice->rival, worker->is_free ? 0 : BUSY_WORKER_WAIT_MS)) {
        return !worker->owes_turn ||
               (choice->has_had_turn && worker->turn_ms >= worker->overstay_ms);
    }
    return choice->rival.need == NEED_ROOM && is_within_half(worker) &&
           (choice->has_had_turn || worker->is_free);
}

/* A job's last worker stays for a while after a request, since another is likely to follow. */
static bool returns_to_stored_work(const struct choice *choice)
{
    const struct request_job *own = &choice->own;
    if (choice->has_had_turn && !is_within_half(choice->worker)) {
        return true;
    }

    bool is_needed = own->need >= (choice->has_had_turn ? NEED_ROOM : NEED_HELP);
    return !is_needed && (own->workers > 0 || own->quiet_ms >= choice->turn_ms);
}

/* It waits for its own model's next request for as long as it would take to load that again. */
static bool changes_model(const struct choice *choice)
{
    const struct request_job *own = &choice->own;
    const struct request_job *rival = &choice->rival;

    if (has_waited(rival, SPARE_WORKER_WAIT_MS)) {
        uint64_t patience_ms = size_max(choice->worker->slowest_load_ms, SPARE_WORKER_WAIT_MS);
        return own->workers > 0 || own->quiet_ms >= patience_ms || choice->has_had_turn;
    }
    if (rival->need == NEED_ROOM && own->workers > rival->workers) {
        return choice->has_had_turn;
    }
    return rival->need >= NEED_HELP && own->quiet_ms >= choice->turn_ms;
}

size_t request_policy_choose(const struct request_job *jobs, size_t job_count,
                             const struct request_worker *worker, uint64_t slice_ms)
{
    size_t rival = find_rival(jobs, job_count, worker->job);
    struct choice choice = {
        .worker = worker,
        .own = worker->job == POLICY_NO_JOB ? (struct request_job){0} : jobs[worker->job],
        .rival = rival == POLICY_NO_JOB ? (struct request_job){0} : jobs[rival],
        .turn_ms = size_max(size_min(slice_ms, TURN_MS), LOADS_PER_TURN * worker->slowest_load_ms),
    };
    choice.has_had_turn = worker->turn_ms >= choice.turn_ms;

    if (choice.own.need == NEED_UNABLE) {
        bool goes =
            worker->has_stored_work ? leaves_stored_work(&choice) : choice.rival.need >= NEED_HELP;
        return goes ? rival : POLICY_NO_JOB;
    }
    if (worker->has_stored_work) {
        return returns_to_stored_work(&choice) ? POLICY_NO_JOB : worker->job;
    }
    return changes_model(&choice) ? rival : worker->job;
}
