/* Ending a batch whose job has stopped. Its files and its last status appear in one step. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"
#include "daemon/http/site.h"

/* For a batch that has passed batch_job_add_progress. */
bool batch_end_is_due(const json_t *batch);

/* False if the host failed, and it is to be tried again. */
bool batch_end(const struct http_site *site, const json_t *batch, struct error *error);
