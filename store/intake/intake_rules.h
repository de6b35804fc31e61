/* What an intake and a dry run of one both decide about rows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "job/models/row_models.h"
#include "row.pb-c.h"
#include "store/database.h"

#define INTAKE_MAX_RESULTS UINT64_C(1000000000000)

/* A bad row's failures are all written during the intake. */
enum {
    INTAKE_MAX_ROW_FAILURES = 1000000
};

struct intake_rules {
    const char *source; /* of the rows, for messages */
    const char *folder;
    bool retry_failed;
    const Sheaf__Seal *seal;
};

/* Gives `fault` a message, to free(), if the row is bad in a way that its reader cannot see. `ids`
 * has had row_ids_begin. */
bool intake_rules_find_fault(const struct intake_rules *rules, struct database *ids,
                             struct row_models *models, const Sheaf__Row *row, Sheaf__Error *fault,
                             struct error *error);

/* Whether a row may differ from the stored one, which may have a failed result. */
bool intake_rules_allow_change(const struct intake_rules *rules, const Sheaf__Row *row,
                               bool has_failure, struct error *error);

bool intake_rules_allow_count(const struct intake_rules *rules, uint64_t row_count,
                              uint64_t stored_row_count, struct error *error);

/* Whether the job may have `total` results so far, of which this row has `count`. */
bool intake_rules_allow_results(const struct intake_rules *rules, const Sheaf__Row *row,
                                uint64_t count, uint64_t total, struct error *error);
