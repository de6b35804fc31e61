/* Which of its host's GPUs a worker uses. Only the worker can count them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All zeros is a lone worker, which takes the first. */
struct device_choice {
    bool is_named;
    size_t number; /* if it is named */

    /* Otherwise the host's workers take the devices in turn, and start again when they run out. */
    size_t turn;
    size_t worker_count; /* of those that are known to see the same devices */
};
