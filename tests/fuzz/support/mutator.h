/* What the mutators share. A target that is linked with one has it in place of libFuzzer's own. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

enum {
    GROWTH_BYTES = 32, /* the most that one mutation adds to a string */
    RARELY = 8,
};

static inline size_t below(size_t bound, unsigned *seed)
{
    return (size_t)rand_r(seed) % bound;
}
