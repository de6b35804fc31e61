/* Every operation of base/simd on one set of inputs, once for each instruction set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PROBE_WIDTH = 16,
    PROBE_MOST_OUTPUTS = 64,
};

struct probe_inputs {
    float a[PROBE_WIDTH], b[PROBE_WIDTH], c[PROBE_WIDTH]; /* any floats at all */
    float weights[PROBE_WIDTH];                           /* from 0 to below 2^12 */
    float exponents[PROBE_WIDTH];                         /* from 0 to 127 */
    float levels[4][PROBE_WIDTH];                         /* in and around 0..255 */
    int32_t integers[PROBE_WIDTH];
    uint16_t halves[PROBE_WIDTH];
    uint32_t word;
    size_t count; /* from 0 to 16 */
};

struct probe_output {
    const char *operation;
    /* Processors differ in which NaN their arithmetic gives, and no result shows that. */
    bool is_arithmetic;
    union {
        float floats[PROBE_WIDTH];
        uint32_t words[PROBE_WIDTH];
    };
};

struct probe_outputs {
    struct probe_output at[PROBE_MOST_OUTPUTS];
    size_t count;
};

/* `out` starts as zeros. */
typedef void probe_function(const struct probe_inputs *in, struct probe_outputs *out);

probe_function probe_portable;
probe_function probe_avx2;
probe_function probe_avx512;
probe_function probe_neon;
