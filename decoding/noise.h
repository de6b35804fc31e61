/* The noise of Gumbel-max sampling: a pure function of stream, generated position and token id.
 *
 * The bits come from Philox4x32-10 (Salmon et al., 2011). Its key is the stream's low half, and its
 * counter is (16 × (id / 64) + id mod 16, position, the stream's high half); a token takes word
 * (id mod 64) / 16 of the output. So sixteen counters serve a block of 64 tokens with no shuffle.
 * Stored results depend on all of this. */
#pragma once

#include <stdint.h>

#include "base/hash.h"

enum {
    NOISE_BLOCK = 64
};

/* Bounds on noise_gumbel. */
static const float noise_lowest = -3.14F;
static const float noise_highest = 22.88F;

/* Which draw. */
struct noise {
    struct hash stream;
    uint32_t position; /* how many tokens were generated before this one */
};

/* -log(-log1p(-v)), with v = (bits + 0.5) × 2^-32. Few bits set means large noise. */
double noise_gumbel(uint32_t bits);

/* A draw between 0 and 1, both excluded, for a choice other than that of a token. Each purpose and
 * number has its own, independent of the others and of the noise. */
double noise_uniform(struct hash stream, const char *purpose, uint64_t number);
