#include "daemon/dispatch/rate.h"

#include "base/bounds.h"

enum {
    SECOND_MS = 1000
};

void rate_add(struct rate *rate, uint64_t count, uint64_t now_ms)
{
    uint64_t second = now_ms / SECOND_MS;
    if (rate->first_ms == 0) {
        rate->first_ms = now_ms;
    }

    uint64_t new_seconds = size_min(second - rate->last_second, RATE_WINDOW_SECONDS);
    for (uint64_t age = 0; age < new_seconds; age++) {
        rate->counts[(second - age) % RATE_WINDOW_SECONDS] = 0;
    }
    rate->last_second = second;
    rate->counts[second % RATE_WINDOW_SECONDS] += count;
}

double rate_per_second(const struct rate *rate, uint64_t now_ms)
{
    struct rate current = *rate;
    rate_add(&current, 0, now_ms);

    uint64_t sum = 0;
    for (size_t i = 0; i < RATE_WINDOW_SECONDS; i++) {
        sum += current.counts[i];
    }

    uint64_t window_ms = (uint64_t)(RATE_WINDOW_SECONDS - 1) * SECOND_MS + now_ms % SECOND_MS;
    uint64_t span_ms = size_max(SECOND_MS, size_min(window_ms, now_ms - current.first_ms));
    return (double)sum * SECOND_MS / (double)span_ms;
}
