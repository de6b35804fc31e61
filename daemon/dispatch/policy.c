#include "daemon/dispatch/policy.h"

#include "base/bounds.h"

enum {
    /* A turn lasts at least this many times as long as a load, which bounds the time lost. */
    LOADS_PER_TURN = 10
};

/* Positive when `a` has the better claim to the worker, whoever's turn it is. */
static int compare_claims(const struct policy_job *a, const struct policy_job *b)
{
    if (a->offer != b->offer) {
        return a->offer > b->offer ? 1 : -1;
    }
    if (a->priority != b->priority) {
        return a->priority > b->priority ? 1 : -1;
    }
    return (a->workers < b->workers) - (a->workers > b->workers);
}

static size_t find_best(const struct policy_job *jobs, size_t job_count)
{
    size_t best = POLICY_NO_JOB;

    for (size_t i = 0; i < job_count; i++) {
        if (jobs[i].offer == OFFER_NONE) {
            continue;
        }

        int order = best == POLICY_NO_JOB ? 1 : compare_claims(&jobs[i], &jobs[best]);
        if (order > 0 || (order == 0 && jobs[i].served_ms < jobs[best].served_ms)) {
            best = i;
        }
    }
    return best;
}

size_t policy_choose(const struct policy_job *jobs, size_t job_count,
                     const struct policy_worker *worker, uint64_t slice_ms)
{
    size_t best = find_best(jobs, job_count);
    if (worker->job == POLICY_NO_JOB || jobs[worker->job].offer == OFFER_NONE) {
        return best;
    }

    /* Standing by for another job is not worth a load. */
    const struct policy_job *current = &jobs[worker->job];
    if (jobs[best].offer != OFFER_WORK) {
        return worker->job;
    }
    if (compare_claims(&jobs[best], current) > 0) {
        return best;
    }

    /* Hysteresis: without a lead, all of a job's workers would move as soon as the times tied. */
    uint64_t turn_ms = size_max(slice_ms, LOADS_PER_TURN * worker->slowest_load_ms);
    bool has_lead = current->served_ms >= jobs[best].served_ms + turn_ms / 2;
    return worker->turn_ms >= turn_ms && has_lead ? best : worker->job;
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
