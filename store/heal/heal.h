/* Healing a damaged job folder. A result is a function of its row and the job's header, so what is
 * lost can be computed again, by a build of the job's numerics version.
 *
 * A new store is built beside the old from all that is intact, and takes its place in one step. The
 * damaged files are kept, under names that end in ".damaged". */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "row.pb-c.h"
#include "store/heal/diagnosis.h"
#include "store/intake/intake.h"

/* The job's rows as they were first read, for those that no file of the folder has intact. */
struct row_source {
    /* As prompt_reader_next. It is called only if a row is missing, and may be NULL. */
    bool (*next)(void *context, const Sheaf__Row **row, struct error *error);
    void *context;
};

/* Does nothing for a healthy folder. Otherwise it appends to `summary` a sentence on what it did.
 * After a failure the folder is as it was. */
bool heal_folder(const char *folder, const struct diagnosis *diagnosis, struct row_source rows,
                 const struct intake_options *options, struct buffer *summary, struct error *error);

/* Examines and heals a folder, and logs what it did. `*was_damaged` may be NULL. */
bool heal_if_damaged(const char *folder, struct row_source rows,
                     const struct intake_options *options, bool *was_damaged, struct error *error);
