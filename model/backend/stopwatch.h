/* Times a backend's products and attention, by standing between it and its callers.
 * On a device this measures only how long they take to issue. */
#pragma once

#include <stdint.h>

#include "model/backend/backend.h"

struct operation_times {
    uint64_t products_ns;
    uint64_t attention_ns;
};

struct stopwatch {
    struct backend_operations operations; /* first, so that the backend's pointer leads back here */
    const struct backend_operations *timed;
    struct operation_times *times;
};

/* Adds to `times` from now on. Both it and the stopwatch must outlast the backend. */
void stopwatch_attach(struct stopwatch *stopwatch, struct backend *backend,
                      struct operation_times *times);
