/* Finds workers for endless jobs, as `request_policy` advises. */
#pragma once

#include "daemon/dispatch/state.h"

/* The endless job that the worker should serve, or NULL. `turn_ms` is how long it has served the
 * job that it has. */
struct active_job *endless_jobs_choose(const struct dispatcher *dispatcher,
                                       const struct worker *worker, bool has_stored_work,
                                       uint64_t turn_ms);

/* For a worker that is leaving its job for another: whether it should now drop the items that it
 * has begun, because requests wait for it. True counts as having done so. */
bool endless_jobs_interrupt(const struct worker *worker);

struct job_supply endless_jobs_supply(const struct active_job *job);
