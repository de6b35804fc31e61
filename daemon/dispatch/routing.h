/* Checks each message that arrives, and passes it to the job, the worker's record or the service
 * that it is meant for. A message that fails the checks is counted and dropped. */
#pragma once

#include "daemon/dispatch/state.h"

/* Handles what has arrived, but only so much that a flood cannot hold up grants and commits. */
void routing_receive(struct dispatcher *dispatcher);

/* Lets workers send results, as far as there is room. */
void routing_give_credit(struct dispatcher *dispatcher);
