/* Finding rows that repeat an id, during one intake. The ids are kept in a temporary table, which
 * spills to disk, so memory does not grow with their number. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "row.pb-c.h"
#include "store/database.h"

/* Call both within the intake's transaction. */
bool row_ids_begin(struct database *database, struct error *error);
bool row_ids_end(struct database *database, struct error *error);

/* Notes the row's id. If the row is otherwise good but an earlier one has that id, sets
 * `*fault` to a message that names both lines, for the caller to free. */
bool row_ids_claim(struct database *database, const Sheaf__Row *row, char **fault,
                   struct error *error);
