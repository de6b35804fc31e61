/* Whether a worker's results are what they claim to be. */
#pragma once

#include "store/items.h"

/* ERROR_BAD_INPUT unless they are the item's samples, in order and well formed. */
bool accept_check_results(const struct stored_item *item, Sheaf__Result *const *results,
                          size_t count, struct error *error);
