/* Refusing what a newer Sheaf has written, in the same words for every format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* ERROR_BAD_INPUT, naming `what` and both versions, when `found` is past `newest`. */
bool version_check(const char *what, uint64_t found, uint64_t newest, struct error *error);
