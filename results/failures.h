/* A job's errors, in groups that have one code and one message but for its numbers and quotations.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct failure_group {
    uint64_t count; /* of results */

    /* Its first result. */
    uint64_t index;
    char *id;
    char *code;
    char *message;
};

/* Zero-initialised is empty. */
struct failures {
    struct failure_group *groups; /* the commonest first */
    size_t count;
    size_t capacity;
};

/* Reads the job in a folder. Free `out` whether or not this succeeds. */
bool failures_read(const char *folder, struct failures *out, struct error *error);

void failures_free(struct failures *failures);
