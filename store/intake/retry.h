/* Making a job's failed items unfinished again, from the rows that its store holds. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "store/store.h"

/* An intake of a sealed store, so on failure the store is as it was. Bad rows fail again. */
bool retry_failed_items(struct store *store, struct error *error);
