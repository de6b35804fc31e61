#include "decoding/noise.h"

#include <string.h>

#include "base/exact.h"

double noise_gumbel(uint32_t bits)
{
    /* A double holds v exactly, so it is never 0 or 1 and the noise is finite. */
    double v = ((double)bits + 0.5) * 0x1p-32;
    return -exact_log(-exact_log1p(-v));
}

double noise_uniform(struct hash stream, const char *purpose, uint64_t number)
{
    struct hash hash = hash_chain_number(hash_chain(stream, purpose, strlen(purpose)), number);
    return ((double)(hash.low >> 32) + 0.5) * 0x1p-32;
}
