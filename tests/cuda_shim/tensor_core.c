/* mma.m16n8k16, by the layout of fragments that the PTX manual gives. There a lane's groupID is
 * lane / 4, and its threadID_in_group is lane % 4. */
#include "base/half.h"
#include "tests/cuda_shim/grid.h"

enum {
    FIRST_WORD_OF_B = 4
};

static float element(const struct shim_offer *offer, unsigned first_word, unsigned i)
{
    return half_widen_bf16((uint16_t)(offer->words[first_word + i / 2] >> (i % 2 * 16)));
}

/* a0, a1, a4 and a5 are in row groupID, and the others 8 below. The column of ai is
 * threadID_in_group × 2 + i % 2, and 8 more from a4 on. */
static float a_at(const struct shim_offer *offers, unsigned row, unsigned column)
{
    const struct shim_offer *holder = &offers[row % 8 * 4 + column % 8 / 2];
    return element(holder, 0, column / 8 * 4 + row / 8 * 2 + column % 2);
}

/* The column is groupID. The row of bi is threadID_in_group × 2 + i % 2, and 8 more from b2 on. */
static float b_at(const struct shim_offer *offers, unsigned row, unsigned column)
{
    const struct shim_offer *holder = &offers[column * 4 + row % 8 / 2];
    return element(holder, FIRST_WORD_OF_B, row / 8 * 2 + row % 2);
}

/* c0 and c1 are in row groupID, and the others 8 below. Their columns are those of a0 and a1. */
void shim_multiply_fragments(const struct shim_offer *offers, unsigned lane, float *sums)
{
    for (unsigned i = 0; i < 4; i++) {
        unsigned row = lane / 4 + i / 2 * 8;
        unsigned column = lane % 4 * 2 + i % 2;
#pragma GCC unroll 16
        for (unsigned k = 0; k < 16; k++) {
            sums[i] += a_at(offers, row, k) * b_at(offers, k, column);
        }
    }
}
