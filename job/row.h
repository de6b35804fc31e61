/* Questions about one row. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/hash.h"
#include "row.pb-c.h"

/* A hash of what the row says: its id, input, settings, meta and error code. Its index, its line
 * and how its file was saved do not count. Stored jobs hold these, so they must never change. */
struct hash row_hash(const Sheaf__Row *row);

/* A new object of the row's overrides; NULL if it has none that can be read. */
json_t *row_settings(const Sheaf__Row *row);

/* Whether the row has its own value for a setting, such as "seed". */
bool row_overrides(const Sheaf__Row *row, const char *setting);
