/* Follows the workers as they come and go, and moves each to the job that it should serve. */
#pragma once

#include "daemon/dispatch/state.h"

/* `job` is the open job that the heartbeat names; NULL if it names another, or none. */
void assignment_take_heartbeat(struct dispatcher *dispatcher, peer_id peer, struct active_job *job,
                               const Sheaf__Envelope *envelope);

/* Accepts an unknown worker, and one whose end is known already. */
void assignment_end_worker(struct dispatcher *dispatcher, peer_id peer, bool crashed);

/* Puts a job that has arrived, or come back from a pause, at the end of the round. */
void assignment_admit(struct dispatcher *dispatcher, struct active_job *job);

/* Drops silent workers, and reconsiders every other. Afterwards none refers to a job that is no
 * longer open. */
void assignment_review(struct dispatcher *dispatcher);
