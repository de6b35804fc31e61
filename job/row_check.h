/* For rows that come over the network, and not from a prompt reader. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "row.pb-c.h"

/* ERROR_BAD_INPUT unless a prompt reader could have given this as the row numbered `index`. A bad
 * row that says so in its `error` passes. */
bool row_check(const Sheaf__Row *row, uint64_t index, struct error *error);
