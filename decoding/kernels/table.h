/* Every kernel, for the instruction set whose header from base/simd was included first. */
#pragma once

#include "decoding/kernels/blend.h"
#include "decoding/kernels/gumbel.h"
#include "decoding/kernels/passes.h"
#include "decoding/kernels/similarity.h"

#define SCORE_KERNEL_TABLE                                                                         \
    {                                                                                              \
        .largest = largest, .largest_key = largest_key, .blend = blend, .find = find,              \
        .exp_mass = exp_mass, .weigh = weigh, .gap_mass = gap_mass, .nearness = nearness,          \
        .weigh_equally = weigh_equally, .rescale = rescale, .drop_below = drop_below,              \
        .mass_from = mass_from, .gather = gather, .dot = dot, .random_bits = random_bits,          \
        .gumbel_max = gumbel_max,                                                                  \
    }
