/* A dry run of intake, which judges rows as intake does and stores nothing. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/intake/intake.h"

struct intake_dry_run;

/* `folder` is the job's, and may be NULL or not exist. If it holds a job, `header` must be able to
 * go on from it, and its points take their stored order. Its seal gains the models that rows name.
 * The header, the folder and what `options` point to must outlive the dry run. */
struct intake_dry_run *intake_dry_run_begin(const char *folder, Sheaf__JobHeader *header,
                                            const struct intake_options *options,
                                            struct error *error);

/* Accepts NULL. */
void intake_dry_run_free(struct intake_dry_run *dry_run);

/* Takes the next row, and returns it with the error that intake would give it, if any. That lasts
 * until the next call. NULL means that intake would refuse the job. */
const Sheaf__Row *intake_dry_run_add(struct intake_dry_run *dry_run, const Sheaf__Row *row,
                                     struct error *error);

/* Call it once every row has been added. */
bool intake_dry_run_end(const struct intake_dry_run *dry_run, struct error *error);

/* How many results the folder has already. */
uint64_t intake_dry_run_stored_results(const struct intake_dry_run *dry_run);
