#include "model/files/coding.h"

#include "base/bounds.h"
#include "base/half.h"

bool coding_equal(const struct coding *a, const struct coding *b)
{
    return a->format == b->format && a->columns == b->columns &&
           a->block_elements == b->block_elements && a->scale_type == b->scale_type &&
           a->has_zero_points == b->has_zero_points && a->rounding == b->rounding;
}

static float widen_scale(enum scale_type type, uint32_t bits)
{
    switch (type) {
    case SCALE_F16:
        return half_widen_f16((uint16_t)bits);
    case SCALE_BF16:
        return half_widen_bf16((uint16_t)bits);
    case SCALE_EXPONENT:
        return half_float_from_bits(bits < 2 ? 0x00200000U << bits : (bits - 1) << 23);
    default:
        return half_float_from_bits(bits);
    }
}

/* Its bits are those of an F16 that is 256 times smaller, but for the one NaN of each sign. */
static inline float widen_e4m3(uint8_t code)
{
    uint32_t if_nan = -(uint32_t)((code & 0x7F) == 0x7F);
    uint32_t half = (code & 0x80U) << 8 | (code & 0x7FU) << 7 | (if_nan & 0x7E00);
    return half_widen_f16((uint16_t)half) * 256;
}

/* What some neighbouring weights share. Adding an offset of -0 changes nothing. */
struct factors {
    float scale;
    float offset;
    int zero;
};

static void expand_integers(struct factors factors, const uint8_t *restrict codes, size_t count,
                            float *restrict out)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        out[i] = factors.scale * (float)(codes[i] - factors.zero) + factors.offset;
    }
}

static void expand_group(const struct block_format *format, struct factors factors,
                         const uint8_t *restrict codes, size_t count, float *restrict out)
{
    if (format->meaning == CODE_INTEGER) {
        expand_integers(factors, codes, count, out);
    } else if (format->meaning == CODE_E4M3) {
#pragma omp simd
        for (size_t i = 0; i < count; i++) {
            out[i] = factors.scale * widen_e4m3(codes[i]);
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            out[i] = factors.scale * format->values[codes[i]];
        }
    }
}

static void expand_block(const struct coding *coding, const struct block_scales *block,
                         const uint8_t *codes, size_t count, float *out)
{
    const struct block_format *format = coding->format;
    struct factors whole = {
        .scale = widen_scale(coding->scale_type, block->scale),
        .offset = format->has_offset ? half_widen_f16(block->offset) : -0.0F,
        .zero = format->code_zero + block->zero_point,
    };
    size_t size = format->group_elements;
    if (size == 0) {
        expand_group(format, whole, codes, count, out);
        return;
    }

    for (size_t group = 0; group * size < count; group++) {
        struct factors own = whole;
        own.scale *= (float)(block->group_scales[group] - format->group_scale_zero);
        own.offset *= (float)block->group_offsets[group];
        expand_group(format, own, codes + group * size, size, out + group * size);
    }
}

void coding_expand(const struct coding *coding, const struct coded_row *row, float *out)
{
    const struct block_scales *block = row->blocks;
    size_t columns = coding->columns;
    for (size_t first = 0; first < columns; first += coding->block_elements) {
        size_t count = size_min(coding->block_elements, columns - first);
        expand_block(coding, block++, row->codes + first, count, out + first);
    }

    if (coding->rounding == ROUND_TO_BF16) {
#pragma omp simd
        for (size_t i = 0; i < columns; i++) {
            out[i] = half_round_bf16(out[i]);
        }
    }
    if (coding->rounding == ROUND_TO_F16) {
#pragma omp simd
        for (size_t i = 0; i < columns; i++) {
            out[i] = half_round_f16(out[i]);
        }
    }
}
