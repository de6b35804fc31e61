/* SHA-256, by which the hub names large files. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Fails if the file cannot be read. `digits` are hexadecimal. */
bool sha256_compare_file(const char *path, const char *digits, bool *is_equal, struct error *error);
