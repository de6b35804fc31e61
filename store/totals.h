/* What the results of a job add up to. */
#pragma once

#include "base/hash.h"

/* Counts of results, not of items: expected, stored, and stored with an error. */
struct totals {
    uint64_t total;
    uint64_t done;
    uint64_t failed;
    uint64_t cut; /* generated, and ended by max_tokens or the context; some may have failed */
    uint64_t prompt_tokens;
    uint64_t completion_tokens;
    struct hash digest;
};
