/* Unpacked rows of a quantised tensor, and the floats that they stand for. */
#pragma once

#include "model/files/block_format.h"

enum rounding {
    ROUND_NEVER,
    ROUND_TO_F16,
    ROUND_TO_BF16,
};

/* All that decides how codes and scales become weights. */
struct coding {
    const struct block_format *format;
    size_t columns;        /* the weights in a row */
    size_t block_elements; /* a row's last block may have fewer */
    enum scale_type scale_type;
    bool has_zero_points;
    enum rounding rounding; /* of each weight, at the end */
};

struct coded_row {
    const uint8_t *codes; /* padded to whole units */
    const struct block_scales *blocks;
};

bool coding_equal(const struct coding *a, const struct coding *b);

static inline size_t scale_type_bytes(enum scale_type type)
{
    if (type == SCALE_EXPONENT) {
        return 1;
    }
    return type == SCALE_F32 ? sizeof(float) : sizeof(uint16_t);
}

/* Writes the row's `columns` weights. */
void coding_expand(const struct coding *coding, const struct coded_row *row, float *out);
