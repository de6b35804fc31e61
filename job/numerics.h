/* The version of a job's numerics class, which says whether this build computes the same bits.
 * A job of another version can still be read, copied and healed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "sheaf.pb-c.h"

enum {
    /* Rises with a change that alters a bit of results on every backend, such as one to sampling.
     * A change to one backend at one precision raises the `revision` of its backend_kind. */
    NUMERICS_COMMON_VERSION = 1,
};

/* This build's version of the class's backend and precision: the common one plus their revision. */
uint32_t numerics_current_version(const Sheaf__NumericsClass *numerics);

bool numerics_is_current(const Sheaf__NumericsClass *numerics);

/* Before anything is computed for a job: ERROR_BAD_INPUT, with the remedy, unless it is current. */
bool numerics_check(const Sheaf__NumericsClass *numerics, struct error *error);
