#include "base/clock.h"

#include <time.h>

enum {
    MS_PER_SECOND = 1000,
    NS_PER_MS = 1000 * 1000,
    NS_PER_SECOND = 1000 * 1000 * 1000,
};

uint64_t clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t clock_now_ms(void)
{
    return clock_now_ns() / NS_PER_MS;
}

void clock_sleep_ms(uint64_t duration_ms)
{
    struct timespec duration = {
        .tv_sec = (time_t)(duration_ms / MS_PER_SECOND),
        .tv_nsec = (long)(duration_ms % MS_PER_SECOND) * NS_PER_MS,
    };
    nanosleep(&duration, NULL);
}

void clock_init_condition(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}
