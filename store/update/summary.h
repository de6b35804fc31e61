/* Telling a person what an update keeps, and why not more. */
#pragma once

#include <stdint.h>

#include "store/update/reuse.h"

/* A line of text, to free(), once `reuse` has been asked for every item of the job in `header`. */
char *update_summary(const struct reuse *reuse, const Sheaf__JobHeader *header,
                     uint64_t kept_results, uint64_t missing_results);
