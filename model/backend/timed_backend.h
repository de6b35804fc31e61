/* Times a backend's products and attention, by standing between it and its callers.
 * On a device this measures only how long they take to issue. */
#pragma once

#include <stdint.h>

#include "model/backend/backend.h"

struct operation_times {
    uint64_t products_ns;
    uint64_t attention_ns; /* with the recurrent mixers */
};

struct timed_backend {
    struct backend_operations operations; /* first, so that the backend's pointer leads back here */
    const struct backend_operations *inner;
    struct operation_times *times;
};

/* Adds to `times` from now on. Both `times` and `timed` must outlast the backend. */
void timed_backend_attach(struct timed_backend *timed, struct backend *backend,
                          struct operation_times *times);
