/* Small arithmetic on sizes. */
#pragma once

#include <stddef.h>

/* The MB of messages and the M of flags. */
enum {
    MEGABYTE = 1 << 20
};

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* How many pieces of `piece` hold `size`. */
static inline size_t size_divide_up(size_t size, size_t piece)
{
    return (size + piece - 1) / piece;
}

static inline size_t size_round_up(size_t size, size_t multiple)
{
    return size_divide_up(size, multiple) * multiple;
}
