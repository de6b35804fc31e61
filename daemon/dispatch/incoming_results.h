/* A batch of results on its way into a job's store, and the verdicts on their way back. */
#pragma once

#include "daemon/dispatch/active_job.h"

/* Takes the envelope, whose packed size was `bytes`. The session must be open. */
void arrivals_receive(struct session *session, peer_id sender, Sheaf__Envelope *envelope,
                      size_t bytes);

/* Acts on a TASK_STORE_BATCH that is done. */
void arrivals_settle(struct session *session, const struct task *task);
