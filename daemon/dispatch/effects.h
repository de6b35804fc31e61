/* Carries out what a job's coordinator has decided. */
#pragma once

#include "daemon/dispatch/active_job.h"

/* Performs all the effects that are waiting, and sends what they give. */
void effects_perform(struct active_job *job);

/* Acts on a STORE_TASK_READ_SHARD that is done, and takes its shard. */
void effects_send_grant(struct active_job *job, struct store_task *task);
