/* A batch's job in the daemon's queue, as other threads reach it. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"
#include "daemon/http/site.h"
#include "service.pb-c.h"

/* The batch's owner, in whose name it is submitted and ended. */
struct caller batch_job_owner(const struct http_site *site, const json_t *record);

/* Cancels or removes the job that a record names. */
bool batch_job_ask(const struct http_site *site, const struct caller *caller, const json_t *record,
                   Sheaf__Request__Verb verb, struct error *error);

/* For an array of records. Each open batch with a job gets that job's "state" (or "removed"),
 * "cause" and "digest" among its extras, and "request_counts" in proportion to its results. */
bool batch_job_add_progress(const struct http_site *site, json_t *records, struct error *error);

/* Removes the job whose results a file holds. One that has been resumed since then stays, as it
 * may have results that are in no file. */
bool batch_job_remove_if_unchanged(const struct http_site *site, const struct caller *caller,
                                   const json_t *file, struct error *error);
