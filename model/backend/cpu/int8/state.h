/* What the multiplier of the int8 backend keeps. */
#pragma once

#include "model/backend/cpu/int8/kernels.h"
#include "model/backend/cpu/state.h"

/* The rows of a product under way. */
struct row_buffer {
    struct int8_rows rows;
    uint8_t *memory; /* of its bytes, which start on a cache line */
    size_t capacity;
    size_t term_capacity;
};

struct int8_state {
    const struct int8_kernels *kernels;
    struct row_buffer buffers[PRODUCTS_AT_ONCE];
};

static inline struct int8_state *int8_state_of(const struct cpu_backend *cpu)
{
    return cpu->multiplier.state;
}
