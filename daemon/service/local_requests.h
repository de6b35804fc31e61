/* A client's request, made by another thread of the daemon. It is checked, authorized and recorded
 * as one that came over the network. */
#pragma once

#include "base/error.h"
#include "daemon/service/caller.h"
#include "daemon/service/loop_calls.h"
#include "service.pb-c.h"

/* Waits for the answer, and repeats the request for as long as it is pending. A refusal is NULL.
 * Free the reply with sheaf__reply__free_unpacked(reply, NULL). */
Sheaf__Reply *local_request_ask(struct loop_calls *loop, const struct caller *caller,
                                const Sheaf__Request *request, struct error *error);
