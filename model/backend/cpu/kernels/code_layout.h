/* How a panel holds quantised weights. All block formats share this one layout.
 *
 * A panel is a row of blocks along the depth. A block is these fields, each with the values of all
 * the panel's columns side by side, so that a vector holds the same thing for 16 outputs:
 *
 *     scale           1, 2 or 4 bytes
 *     offset          2 bytes, if the format has one
 *     zero point      1 byte, if the tensor has them
 *     groups          words: the codes of the groups' scales, and then those of their offsets
 *     codes           words: `code_bits` of them for each unit of 32 weights
 *
 * A column's words are a stream of bits, from the lowest on. A code may lie across two words. */
#pragma once

#include "base/bounds.h"
#include "model/files/coding.h"

enum {
    CODE_UNIT = 32,
    /* The weights in any block that has groups. */
    GROUPED_BLOCK = 256,
    /* A byte of SCALE_EXPONENT has this added, so that the zeros of unused columns are ordinary
     * numbers. Subnormal ones are slow on some processors. A zero point has it added too. */
    CODE_BYTE_BIAS = 128,
};

struct code_layout {
    struct coding coding;
    size_t columns;
    size_t block_depth; /* whole units */

    /* For codes of up to four bits: the value of the code with which each four bits begin. */
    float values[16];

    /* In bytes from the start of a block, where the scale is. */
    size_t offset_start;
    size_t zero_point_start;
    size_t groups_start;
    size_t codes_start;

    size_t unit_bytes;
    size_t block_bytes;
};

/* The size of a panel's first `depth` steps. */
static inline size_t code_layout_bytes(const struct code_layout *layout, size_t depth)
{
    return size_divide_up(depth, layout->block_depth) * layout->codes_start +
           size_divide_up(depth, CODE_UNIT) * layout->unit_bytes;
}
