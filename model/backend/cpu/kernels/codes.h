/* Turning the codes of a quantised panel into weights, with the bits that model/files/coding.c
 * gives. The including file chooses PANEL_VECTORS. */
#pragma once

#include "model/backend/cpu/kernels/code_layout.h"
#include "model/backend/cpu/kernels/product.h"

/* In the low bits of this float, a whole number is added to it. */
static const float code_base = 0x1p23F;

/* weight = scale × value + offset, and an integer's value is (code_base + code) - zero. */
struct factors {
    f32x16 scale[PANEL_VECTORS];
    f32x16 offset[PANEL_VECTORS];
    f32x16 zero[PANEL_VECTORS];
};

/* What the loop over the codes is compiled for. */
struct code_kind {
    unsigned bits;
    enum code_meaning meaning;

    unsigned group_elements;
    unsigned group_bits;
    int group_scale_zero;

    /* Several formats without groups share a kind, so for them these say what one may have. */
    bool has_offset;
    bool rounds; /* and has zero points */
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
    u32x16 base = simd_floats_as_words(simd_splat(code_base));
    u32x16 sum = simd_words_and_or(bits, simd_words_splat((1U << count) - 1), base);
    return simd_sub(simd_words_as_floats(sum), zero);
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
    if (rounding == ROUND_NEVER) {
        shifter = 0;
    }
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

/* A place in the depth of a tile's columns. */
struct code_cursor {
    const struct code_layout *layout;
    size_t column; /* above 0 only if the panel is wider than a tile */
    size_t stride; /* between a column's words */

    const char *block;
    size_t in_block;
    const uint32_t *words;
};

static inline void cursor_enter(struct code_cursor *cursor, const char *block, size_t in_block)
{
    const struct code_layout *layout = cursor->layout;
    size_t start = layout->codes_start + in_block / CODE_UNIT * layout->unit_bytes;
    cursor->block = block;
    cursor->in_block = in_block;
    cursor->words = (const uint32_t *)(block + start) + cursor->column;
}

static inline void cursor_seek(struct code_cursor *cursor, const char *panel, size_t k)
{
    const struct code_layout *layout = cursor->layout;
    cursor_enter(cursor, panel + k / layout->block_depth * layout->block_bytes,
                 k % layout->block_depth);
}

static inline __attribute__((always_inline)) void
load_scales(const struct code_cursor *cursor, enum scale_type type, size_t start, f32x16 *out)
{
    const void *scales = cursor->block + start;
#pragma GCC unroll 4
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        size_t column = cursor->column + v * SIMD_WIDTH;
        if (type == SCALE_F16) {
            out[v] = simd_load_f16((const uint16_t *)scales + column);
        } else if (type == SCALE_BF16) {
            out[v] = simd_load_bf16((const uint16_t *)scales + column);
        } else if (type == SCALE_F32) {
            out[v] = simd_load((const float *)scales + column);
        } else {
            out[v] = load_exponent((const uint8_t *)scales + column);
        }
    }
}

/* A group's scale or offset is its block's, times its own code. */
static inline __attribute__((always_inline)) void load_group(const struct code_cursor *cursor,
                                                             size_t start, unsigned code,
                                                             const unsigned bits, const int zero,
                                                             f32x16 *out)
{
    const uint32_t *words = (const uint32_t *)(cursor->block + cursor->layout->groups_start);
    load_scales(cursor, SCALE_F16, start, out);

#pragma GCC unroll 4
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        u32x16 own =
            read_bits(words + cursor->column + v * SIMD_WIDTH, cursor->stride, code * bits, bits);
        out[v] = simd_mul(out[v], integer_value(own, bits, simd_splat(code_base + (float)zero)));
    }
}

/* What a format lacks never changes. An offset of -0 leaves every number as it is. */
static inline struct factors neutral_factors(const struct block_format *format)
{
    struct factors factors;
#pragma GCC unroll 4
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        factors.scale[v] = simd_splat(1);
        factors.offset[v] = simd_splat(-0.0F);
        factors.zero[v] = simd_splat(code_base + (float)format->code_zero);
    }
    return factors;
}

static inline __attribute__((always_inline)) void
read_group_factors(const struct code_cursor *cursor, const struct code_kind kind, unsigned group,
                   struct factors *out)
{
    load_group(cursor, 0, group, kind.group_bits, kind.group_scale_zero, out->scale);
    if (kind.has_offset) {
        load_group(cursor, cursor->layout->offset_start,
                   GROUPED_BLOCK / kind.group_elements + group, kind.group_bits, 0, out->offset);
    }
}

static inline __attribute__((always_inline)) void
read_block_factors(const struct code_cursor *cursor, const struct code_kind kind,
                   struct factors *out)
{
    const struct code_layout *layout = cursor->layout;
    const struct block_format *format = layout->coding.format;
    load_scales(cursor, layout->coding.scale_type, 0, out->scale);
    if (kind.has_offset && format->has_offset) {
        load_scales(cursor, SCALE_F16, layout->offset_start, out->offset);
    }

#pragma GCC unroll 4
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        if (kind.meaning == CODE_E4M3) {
            out->scale[v] = simd_mul(out->scale[v], simd_splat(256));
        } else if (kind.rounds && layout->coding.has_zero_points) {
            const uint8_t *points = (const uint8_t *)cursor->block + layout->zero_point_start;
            u32x16 point = simd_words_load_bytes(points + cursor->column + v * SIMD_WIDTH);
            out->zero[v] = simd_add(add_to_base(point),
                                    simd_splat((float)(format->code_zero - CODE_BYTE_BIAS)));
        }
    }
}

/* Those of the weights that start `ahead` of the cursor, which first leaves a finished block. */
static inline __attribute__((always_inline)) void read_factors(struct code_cursor *cursor,
                                                               const struct code_kind kind,
                                                               unsigned ahead, struct factors *out)
{
    const struct code_layout *layout = cursor->layout;
    if (ahead == 0 && cursor->in_block == layout->block_depth) {
        cursor_enter(cursor, cursor->block + layout->block_bytes, 0);
    }

    if (kind.group_elements > 0) {
        read_group_factors(cursor, kind, (cursor->in_block + ahead) / kind.group_elements, out);
    } else {
        read_block_factors(cursor, kind, out);
    }
}

/* The weights that lie `ahead` of the cursor. */
static inline __attribute__((always_inline)) void
expand_step(const struct code_cursor *cursor, const struct code_kind kind, unsigned ahead,
            const struct factors *factors, f32x16 values, const struct rounder *rounder,
            f32x16 *out)
{
#pragma GCC unroll 4
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        u32x16 bits =
            read_bits(cursor->words + v * SIMD_WIDTH, cursor->stride, ahead * kind.bits, kind.bits);
        f32x16 value;
        if (kind.meaning == CODE_INTEGER) {
            value = integer_value(bits, kind.bits, factors->zero[v]);
        } else if (kind.meaning == CODE_TABLE) {
            value = simd_look_up(values, bits);
        } else {
            value = e4m3_value(bits);
        }

        f32x16 weight = simd_fma(factors->scale[v], value, factors->offset[v]);
        out[v] = kind.rounds ? round_weight(rounder, weight) : weight;
    }
}
