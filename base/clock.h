/* Monotonic time, for intervals and deadlines. Its origin means nothing. */
#pragma once

#include <pthread.h>
#include <stdint.h>

uint64_t clock_now_ns(void);
uint64_t clock_now_ms(void);
void clock_sleep_ms(uint64_t duration_ms);

/* Makes a condition whose deadlines are times of this clock, CLOCK_MONOTONIC. */
void clock_init_condition(pthread_cond_t *condition);
