/* A batch's record, and its way through the statuses:
 *
 *     validating ─▶ in_progress ─▶ finalizing ─▶ completed
 *
 * From any of the first three it may become `cancelling` and then `cancelled`, or end as `failed`
 * or `expired`. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"
#include "daemon/http/batches/catalog.h"

#define BATCH_ID_PREFIX "batch_"

/* Gives it the status, and notes the time. A batch that is `cancelling` stays so until it ends, and
 * is then `cancelled` in place of `completed` or `expired`. */
void batch_record_set_status(json_t *batch, const char *status);

/* Within a transaction: merges `changes` into the stored batch, and gives it the status. */
bool batch_record_update(struct catalog *catalog, const char *id, const char *status,
                         json_t *changes, struct error *error);

/* Adds to an array for the "data" of a batch's "errors". `line` is 0 for none. */
void batch_record_add_error(json_t *errors, const char *code, uint64_t line, const char *message);

/* New changes that give a batch those errors. */
json_t *batch_record_failure(json_t *errors);
