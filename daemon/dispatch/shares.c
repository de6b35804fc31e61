#include "daemon/dispatch/shares.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void shares_leave(struct active_job *job)
{
    if (!job->share) {
        return;
    }

    job->share->worker_count -= job->worker_count;
    if (--job->share->job_count == 0) {
        free(job->share);
    }
    job->share = NULL;
}

static void join(const struct job_list *jobs, struct active_job *job)
{
    struct owner_share *share = NULL;
    for (size_t i = 0; !share && i < jobs->count; i++) {
        const struct active_job *other = jobs->items[i];
        if (other->options.priority == job->options.priority &&
            strcmp(other->options.owner, job->options.owner) == 0) {
            share = other->share;
        }
    }

    job->share = share ? share : memory_allocate(1, sizeof *share);
    job->share->job_count++;
    job->share->worker_count += job->worker_count;
}

static bool has_other_work(const struct job_list *jobs, const struct active_job *job)
{
    for (size_t i = 0; i < jobs->count; i++) {
        const struct active_job *other = jobs->items[i];
        enum job_state state = active_job_state(other);
        if (other != job && other->share == job->share &&
            (state == JOB_WAITING || state == JOB_RUNNING)) {
            return true;
        }
    }
    return false;
}

void shares_admit(const struct job_list *jobs, struct active_job *job)
{
    shares_leave(job);
    join(jobs, job);

    struct policy_job *siblings = memory_allocate(jobs->count, sizeof *siblings);
    struct policy_job *shares = memory_allocate(jobs->count, sizeof *shares);
    size_t sibling_count = 0;
    size_t share_count = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        const struct active_job *other = jobs->items[i];
        if (!active_job_is_open(other) || other->options.is_endless) {
            continue;
        }

        shares[share_count++] = (struct policy_job){.priority = other->options.priority,
                                                    .served_ms = other->share->served_ms};
        if (other->share == job->share) {
            siblings[sibling_count++] = (struct policy_job){.priority = other->options.own_priority,
                                                            .served_ms = other->served_ms};
        }
    }

    job->served_ms = policy_entry_ms(siblings, sibling_count, job->options.own_priority);
    uint64_t entry_ms = policy_entry_ms(shares, share_count, job->options.priority);
    if (!has_other_work(jobs, job) && entry_ms > job->share->served_ms) {
        job->share->served_ms = entry_ms;
    }
    free(shares);
    free(siblings);
}

struct policy_share shares_describe(const struct active_job *job, const struct worker *worker)
{
    bool is_own = worker->target && worker->target->share == job->share;
    return (struct policy_share){
        .id = (uintptr_t)job->share,
        .workers = job->share->worker_count - is_own,
        .served_ms = job->share->served_ms,
    };
}

bool shares_outranks(const struct active_job *job, const struct active_job *rival)
{
    if (job->options.is_endless || rival->options.is_endless) {
        return false;
    }
    return job->share == rival->share ? job->options.own_priority > rival->options.own_priority
                                      : job->options.priority > rival->options.priority;
}
