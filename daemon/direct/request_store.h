/* The store of an endless job: one model's pending requests, in memory.
 *
 * An item gets its number only when the workers have room for it, so the coordinator holds no queue
 * in which one owner could get ahead of another. Results go to their request as they arrive, and
 * nothing is kept of a request that has ended. Item 0 is the control, a prompt of one token.
 * It has no thread: each task is done when it is given. Only the dispatcher's thread may use it. */
#pragma once

#include "daemon/direct/request.h"
#include "daemon/dispatch/dispatcher.h"

struct request_store;

/* Starts the job in the dispatcher. Destroy the dispatcher first. `header` is borrowed. */
struct request_store *request_store_create(struct dispatcher *dispatcher,
                                           const Sheaf__JobHeader *header);
void request_store_destroy(struct request_store *store);

/* The request is the store's until its `on_end` is called, which may be at once. */
void request_store_add(struct request_store *store, struct direct_request *request,
                       const char *owner);

/* Cancels the requests that nobody awaits, and stops their items. */
void request_store_drop_abandoned(struct request_store *store);

/* Ends every request as unavailable. */
void request_store_fail_all(struct request_store *store, const char *cause);

/* Starts its job anew, once that has ended and no request is pending. */
void request_store_restart(struct request_store *store);
