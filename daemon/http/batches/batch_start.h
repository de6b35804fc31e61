/* Turning a batch's input into a job. The job is submitted under the batch's id, so doing it again
 * after a crash finds the same job. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"
#include "daemon/http/site.h"

/* Leaves the batch with a job, or failed. False if the host failed, and it is to be tried again. */
bool batch_start(const struct http_site *site, const json_t *batch, const atomic_bool *is_stopping,
                 struct error *error);
