#include "daemon/dispatch/policy.h"

#include "base/bounds.h"

enum {
    /* A turn lasts at least this many times as long as a load, which bounds the time lost. */
    LOADS_PER_TURN = 10
};

static int compare_fewer(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

/* Positive when `a` has the better claim to the worker, whoever's turn it is. */
static int compare_claims(const struct policy_job *a, const struct policy_job *b)
{
    if (a->offer != b->offer) {
        return a->offer > b->offer ? 1 : -1;
    }
    if (a->priority != b->priority) {
        return a->priority > b->priority ? 1 : -1;
    }
    if (a->share.id != b->share.id) {
        return compare_fewer(a->share.workers, b->share.workers);
    }
    if (a->own_priority != b->own_priority) {
        return a->own_priority > b->own_priority ? 1 : -1;
    }
    return compare_fewer(a->workers, b->workers);
}

/* Whether `a`, or its share if that is not `b`'s, has had at least so much more time. */
static bool has_lead(const struct policy_job *a, const struct policy_job *b, uint64_t lead_ms)
{
    return a->share.id == b->share.id ? a->served_ms >= b->served_ms + lead_ms
                                      : a->share.served_ms >= b->share.served_ms + lead_ms;
}

/* Among the jobs of one share, or with NULL among all. */
static size_t find_best(const struct policy_job *jobs, size_t job_count,
                        const struct policy_share *share)
{
    size_t best = POLICY_NO_JOB;

    for (size_t i = 0; i < job_count; i++) {
        const struct policy_job *job = &jobs[i];
        if (job->offer == OFFER_NONE || (share && job->share.id != share->id)) {
            continue;
        }

        int order = best == POLICY_NO_JOB ? 1 : compare_claims(job, &jobs[best]);
        if (order > 0 || (order == 0 && has_lead(&jobs[best], job, 1))) {
            best = i;
        }
    }
    return best;
}

static bool is_worth_moving(const struct policy_job *current, const struct policy_job *rival,
                            const struct policy_worker *worker, uint64_t slice_ms)
{
    /* Standing by for another job is not worth a load. */
    if (rival->offer != OFFER_WORK) {
        return false;
    }
    if (compare_claims(rival, current) > 0) {
        return true;
    }

    /* Hysteresis: without a lead, all of a job's workers would move as soon as the times tied. */
    uint64_t turn_ms = size_max(slice_ms, LOADS_PER_TURN * worker->slowest_load_ms);
    return worker->turn_ms >= turn_ms && has_lead(current, rival, turn_ms / 2);
}

size_t policy_choose(const struct policy_job *jobs, size_t job_count,
                     const struct policy_worker *worker, uint64_t slice_ms)
{
    size_t best = find_best(jobs, job_count, NULL);
    if (worker->job == POLICY_NO_JOB || jobs[worker->job].offer == OFFER_NONE) {
        return best;
    }

    /* A worker that leaves its job for its owner's sake goes to whoever's turn it is. Otherwise an
     * owner could keep it for ever, by moving it before each turn has ended. */
    const struct policy_job *current = &jobs[worker->job];
    size_t best_own = find_best(jobs, job_count, &current->share);
    bool moves = is_worth_moving(current, &jobs[best], worker, slice_ms) ||
                 is_worth_moving(current, &jobs[best_own], worker, slice_ms);
    return moves ? best : worker->job;
}

uint64_t policy_entry_ms(const struct policy_job *jobs, size_t job_count, int priority)
{
    uint64_t most_ms = 0;
    for (size_t i = 0; i < job_count; i++) {
        if (jobs[i].priority == priority) {
            most_ms = size_max(most_ms, jobs[i].served_ms);
        }
    }
    return most_ms;
}
