/* Monotonic time, for intervals and deadlines. Its origin means nothing. */
#pragma once

#include <stdint.h>

uint64_t clock_now_ns(void);
uint64_t clock_now_ms(void);
void clock_sleep_ms(uint64_t duration_ms);
