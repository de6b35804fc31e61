/* Putting another job in the place of a folder's, which becomes its previous job.
 *
 * The job changes in one step, the rename of job.db. Before it the folder has the old job, and
 * after it the new one. The other files only repeat job.db, so a kill at any moment loses nothing,
 * and replacement_settle tidies what it leaves. The caller holds the folder, and has job.db closed.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* `incoming` is a job folder within `folder`, which is then gone. It may be the previous job.
 * Without `keeps_outgoing`, the folder's job is dropped, and its previous job stays. */
bool replacement_install(const char *folder, const char *incoming, bool keeps_outgoing,
                         struct error *error);

/* Whether a replacement was cut short, and replacement_settle has yet to finish or undo it. */
bool replacement_is_pending(const char *folder);
bool replacement_settle(const char *folder, struct error *error);
