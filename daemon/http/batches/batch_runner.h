/* Takes batches through their statuses, and removes files that have expired, on threads of its own.
 * It goes only by the catalog and the queue, so after a crash it simply goes on. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "daemon/http/site.h"

struct batch_runner;

/* It borrows the site. */
struct batch_runner *batch_runner_start(const struct http_site *site, struct error *error);

/* Close the site's loop calls first. False if a thread is still at work: then end the process
 * without releasing the site. Accepts NULL. */
bool batch_runner_stop(struct batch_runner *runner);
