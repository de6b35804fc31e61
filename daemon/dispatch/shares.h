/* What an owner's jobs of one priority have had together, for `policy` to weigh against others'. */
#pragma once

#include "daemon/dispatch/active_job.h"
#include "daemon/dispatch/policy.h"

/* It lasts as long as a job refers to it. */
struct owner_share {
    size_t job_count;
    size_t worker_count; /* these two as for a job */
    uint64_t served_ms;
};

/* Puts the job in the share that its options name, at the end of that share's round. A share that
 * had no work goes to the end of the round of shares. `jobs` need not list the job yet. */
void shares_admit(const struct job_list *jobs, struct active_job *job);

/* Before the job is destroyed. */
void shares_leave(struct active_job *job);

/* The job's share, as it is without that worker. */
struct policy_share shares_describe(const struct active_job *job, const struct worker *worker);

/* Whether `job` takes a worker from `rival` without waiting for its turn, by priority alone.
 * Endless jobs have rules of their own. */
bool shares_outranks(const struct active_job *job, const struct active_job *rival);
