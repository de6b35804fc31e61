/* The `struct job_store` of a real store: a thread performs the tasks, and waits for the disk. */
#pragma once

#include "daemon/dispatch/job_store.h"

/* Nothing else may use the store until the thread has ended. It adds 1 to the eventfd `wake_fd`
 * whenever its status changes. */
struct job_store *store_thread_start(struct store *store, bool closes_store, int wake_fd,
                                     struct error *error);
