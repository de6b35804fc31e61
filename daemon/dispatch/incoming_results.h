/* A batch of results on its way into a job's store, and the verdicts on their way back. */
#pragma once

#include "daemon/dispatch/active_job.h"

/* Takes the envelope, whose packed size was `bytes`. The job must be open. */
void incoming_results_receive(struct active_job *job, peer_id sender, Sheaf__Envelope *envelope,
                              size_t bytes);

/* Acts on a STORE_TASK_ADD_BATCH that is done. */
void incoming_results_finish(struct active_job *job, const struct store_task *task);
