/* Turning the codes of a quantised panel into weights, with the bits that model/files/coding.c
 * gives. The including file chooses PANEL_VECTORS. */
#pragma once

#include "model/backend/cpu/kernels/code_layout.h"
#include "model/backend/cpu/kernels/product.h"

enum {
    STRETCH_UNITS = CODE_STRETCH / CODE_UNIT,
    STRETCH_RUNS = CODE_STRETCH / CODE_RUN,
};

/* In the low bits of this float, a whole number is added to it. */
static const float code_base = 0x1p23F;

/* weight = scale × value + offset, and an integer's value is (code_base + code) - zero. */
struct factors {
    f32x16 scale[PANEL_VECTORS];
    f32x16 offset[PANEL_VECTORS];
    f32x16 zero[PANEL_VECTORS];
};

/* A place in a panel, and what is needed to expand the stretch of depth before it. */
struct stretch {
    const struct code_layout *layout;
    const char *block;
    size_t in_block; /* the depth that has been passed */
    size_t column;   /* of the panel, if that is wider than a tile */

    size_t unit_count;
    const uint32_t *units[STRETCH_UNITS];
    size_t second_run; /* 1 if the two runs of a unit have their own factors, and otherwise 0 */
    struct factors factors[STRETCH_RUNS];
};

static inline f32x16 add_to_base(u32x16 code)
{
    return simd_words_as_floats(simd_words_or(code, simd_floats_as_words(simd_splat(code_base))));
}

/* The stream of words from bit `first` on. At least `count` bits are right. */
static inline u32x16 read_bits(const uint32_t *words, size_t stride, unsigned first, unsigned count)
{
    const uint32_t *word = words + first / 32 * stride;
    unsigned shift = first % 32;
    u32x16 bits = simd_words_shift_right(simd_words_load(word), shift);
    if (shift + count > 32) {
        bits =
            simd_words_or(bits, simd_words_shift_left(simd_words_load(word + stride), 32 - shift));
    }
    return bits;
}

static inline f32x16 integer_value(u32x16 bits, unsigned count, f32x16 zero)
{
    return simd_sub(add_to_base(simd_words_and(bits, simd_words_splat((1U << count) - 1))), zero);
}

/* A 256th of the value. Read as a normal number n, a subnormal code stands for 2 n - 2^-14, which
 * is less than n just for those. No NaN reaches this; see coded.c. */
static inline f32x16 e4m3_value(u32x16 bits)
{
    u32x16 fields = simd_words_and(simd_words_shift_left(bits, 20), simd_words_splat(0x07F00000));
    f32x16 normal = simd_words_as_floats(simd_words_or(fields, simd_words_splat(112U << 23)));
    f32x16 magnitude = simd_min(normal, simd_fma(normal, simd_splat(2), simd_splat(-0x1p-14F)));

    u32x16 sign = simd_words_and(simd_words_shift_left(bits, 24), simd_words_splat(0x80000000U));
    return simd_words_as_floats(simd_words_or(simd_floats_as_words(magnitude), sign));
}

/* Rounding to 16 bits: in a sum with `shifter` times a weight's power of two, or at least
 * `least_power`, the surplus bits fall off. Weights must be in the range of that type, and below
 * 2^111. */
struct rounder {
    f32x16 least_power;
    f32x16 shifter;
    f32x16 negative_shifter;
};

static inline struct rounder rounder_for(enum rounding rounding)
{
    bool is_f16 = rounding == ROUND_TO_F16;
    float shifter = is_f16 ? 0x1.8p13F : 0x1.8p16F;
    return (struct rounder){simd_splat(is_f16 ? 0x1p-14F : 0x1p-126F), simd_splat(shifter),
                            simd_splat(-shifter)};
}

static inline f32x16 round_weight(const struct rounder *rounder, f32x16 weight)
{
    u32x16 bits = simd_floats_as_words(weight);
    f32x16 power = simd_words_as_floats(simd_words_and(bits, simd_words_splat(0x7F800000)));
    power = simd_max(power, rounder->least_power);
    f32x16 rounded =
        simd_fma(power, rounder->negative_shifter, simd_fma(power, rounder->shifter, weight));

    u32x16 sign = simd_words_and(bits, simd_words_splat(0x80000000U));
    return simd_words_as_floats(simd_words_or(simd_floats_as_words(rounded), sign));
}

/* 2^(e - 128) is subnormal for some e, so it is made of two normal halves. */
static inline f32x16 load_exponent(const uint8_t *from)
{
    u32x16 e = simd_words_xor(simd_words_load_bytes(from), simd_words_splat(CODE_BYTE_BIAS));
    f32x16 half = add_to_base(simd_words_shift_right(e, 1));
    f32x16 rest = simd_sub(add_to_base(e), simd_sub(half, simd_splat(code_base)));
    return simd_mul(simd_exponent_from_low_bits(simd_add(half, simd_splat(127 - 64))),
                    simd_exponent_from_low_bits(simd_add(rest, simd_splat(127 - 64))));
}

static inline f32x16 load_scale(enum scale_type type, const void *scales, size_t column)
{
    switch (type) {
    case SCALE_F16:
        return simd_load_f16((const uint16_t *)scales + column);
    case SCALE_BF16:
        return simd_load_bf16((const uint16_t *)scales + column);
    case SCALE_F32:
        return simd_load((const float *)scales + column);
    default:
        return load_exponent((const uint8_t *)scales + column);
    }
}

/* The factors of the stretch's block, before those of any groups. */
static inline void read_block(const struct stretch *stretch, struct factors *out)
{
    const struct code_layout *layout = stretch->layout;
    const struct block_format *format = layout->coding.format;

#pragma GCC unroll 4
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        size_t column = stretch->column + v * SIMD_WIDTH;
        out->scale[v] = load_scale(layout->coding.scale_type, stretch->block, column);
        if (format->meaning == CODE_E4M3) {
            out->scale[v] = simd_mul(out->scale[v], simd_splat(256));
        }
        if (format->has_offset) {
            out->offset[v] = load_scale(SCALE_F16, stretch->block + layout->offset_start, column);
        }
        if (layout->coding.has_zero_points) {
            const uint8_t *points = (const uint8_t *)stretch->block + layout->zero_point_start;
            out->zero[v] = simd_add(add_to_base(simd_words_load_bytes(points + column)),
                                    simd_splat((float)(format->code_zero - CODE_BYTE_BIAS)));
        }
    }
}

/* Each of `count` groups takes the block's F16 times its own code, for a scale or an offset. */
static inline void read_groups(const struct stretch *stretch, size_t start, unsigned first_code,
                               unsigned count, int zero, f32x16 *out)
{
    const struct code_layout *layout = stretch->layout;
    const uint32_t *words =
        (const uint32_t *)(stretch->block + layout->groups_start) + stretch->column;
    const size_t stride = layout->columns;
    const unsigned bits = layout->coding.format->group_bits;
    const size_t step = (2 - stretch->second_run) * sizeof(struct factors) / sizeof(f32x16);
    const f32x16 zeros = simd_splat(code_base + (float)zero);

    f32x16 whole[PANEL_VECTORS];
#pragma GCC unroll 4
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        whole[v] = load_scale(SCALE_F16, stretch->block + start, stretch->column + v * SIMD_WIDTH);
    }

    for (unsigned code = first_code; code < first_code + count; code++, out += step) {
#pragma GCC unroll 4
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            u32x16 own = read_bits(words + v * SIMD_WIDTH, stride, code * bits, bits);
            out[v] = simd_mul(whole[v], integer_value(own, bits, zeros));
        }
    }
}

static void stretch_start(struct stretch *stretch, const struct product *product, size_t first_k,
                          size_t column)
{
    const struct code_layout *layout = product->layout;
    const struct block_format *format = layout->coding.format;
    stretch->layout = layout;
    stretch->block =
        (const char *)product->panel + first_k / layout->block_depth * layout->block_bytes;
    stretch->in_block = first_k % layout->block_depth;
    stretch->column = column;
    stretch->second_run = format->group_elements == CODE_RUN;

    /* What the format lacks never changes. Adding -0 leaves every number as it is. */
    for (size_t run = 0; run < STRETCH_RUNS; run++) {
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            stretch->factors[run].offset[v] = simd_splat(-0.0F);
            stretch->factors[run].zero[v] = simd_splat(code_base + (float)format->code_zero);
        }
    }
}

/* Moves on by `depth`, which is at most CODE_STRETCH. A block with groups is whole stretches. */
static void stretch_advance(struct stretch *stretch, size_t depth)
{
    const struct code_layout *layout = stretch->layout;
    const struct block_format *format = layout->coding.format;
    bool has_groups = format->group_elements > 0;

    if (has_groups) {
        unsigned count = STRETCH_UNITS << stretch->second_run;
        unsigned first = (unsigned)stretch->in_block / CODE_STRETCH * count;
        read_groups(stretch, 0, first, count, format->group_scale_zero, stretch->factors[0].scale);
        if (format->has_offset) {
            first += (unsigned)layout->block_depth / CODE_STRETCH * count;
            read_groups(stretch, layout->offset_start, first, count, 0, stretch->factors[0].offset);
        }
    }

    stretch->unit_count = size_divide_up(depth, CODE_UNIT);
    for (size_t unit = 0; unit < stretch->unit_count; unit++) {
        if (!has_groups) {
            read_block(stretch, &stretch->factors[2 * unit]);
        }
        size_t start = layout->codes_start + stretch->in_block / CODE_UNIT * layout->unit_bytes;
        stretch->units[unit] = (const uint32_t *)(stretch->block + start) + stretch->column;

        stretch->in_block += CODE_UNIT;
        if (stretch->in_block == layout->block_depth) {
            stretch->in_block = 0;
            stretch->block += layout->block_bytes;
        }
    }
}
