/* How fast something is happening, averaged over the last several seconds. Zero-initialised, it has
 * not begun. */
#pragma once

#include <stdint.h>

enum {
    RATE_WINDOW_SECONDS = 10
};

struct rate {
    uint64_t counts[RATE_WINDOW_SECONDS]; /* by the second, modulo the window */
    uint64_t first_ms;
    uint64_t last_second;
};

/* The first call begins the measurement, and may add nothing. */
void rate_add(struct rate *rate, uint64_t count, uint64_t now_ms);

double rate_per_second(const struct rate *rate, uint64_t now_ms);
