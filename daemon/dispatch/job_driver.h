/* Runs one job from start to end. The store's answers become the coordinator's events, and the
 * coordinator's effects become messages and further tasks for the store. */
#pragma once

#include "daemon/dispatch/active_job.h"

/* Takes the store. */
struct active_job *job_driver_start(struct shared_state *shared, struct job_store *store,
                                    const struct job_options *options, uint64_t first_lease);

/* Takes the store's status, and does what is due. */
void job_driver_poll(struct active_job *job);

/* Waits for the store, if it has not ended. */
void job_driver_destroy(struct active_job *job);
