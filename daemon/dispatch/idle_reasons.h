/* Says, for a person, why a worker has nothing to do and why a job has no worker. */
#pragma once

#include "daemon/dispatch/state.h"

/* Sets the worker's `idle_reason`. */
void idle_reasons_explain_worker(const struct dispatcher *dispatcher, struct worker *worker);

/* Sets the job's `refusals`, if there are workers and every one has refused it. */
void idle_reasons_explain_job(const struct dispatcher *dispatcher, struct active_job *job);
