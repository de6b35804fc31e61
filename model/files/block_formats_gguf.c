/* The block formats of GGUF. A comment gives the fields of each, with their sizes in bytes.
 * The loops have constant counts, so that the compiler turns them into vector code. */
#include <string.h>

#include "model/files/block_format.h"

static uint16_t read_half(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

/* The low halves of `count` bytes, and then their high halves. */
static inline void split_nibbles(const uint8_t *restrict bytes, size_t count,
                                 uint8_t *restrict codes)
{
    for (size_t i = 0; i < count; i++) {
        codes[i] = bytes[i] & 15;
        codes[count + i] = bytes[i] >> 4;
    }
}

/* The lowest two bits of 32 bytes, then their next two, and so on: 128 codes. */
static inline void split_pairs(const uint8_t *restrict bytes, uint8_t *restrict codes)
{
    for (size_t i = 0; i < 32; i++) {
        codes[i] = bytes[i] & 3;
        codes[32 + i] = bytes[i] >> 2 & 3;
        codes[64 + i] = bytes[i] >> 4 & 3;
        codes[96 + i] = bytes[i] >> 6;
    }
}

/* Bit j of byte i adds `value` to code 32 j + i. */
static inline void add_bit_planes(const uint8_t *restrict bytes, uint8_t value,
                                  uint8_t *restrict codes)
{
    for (size_t plane = 0; plane < 8; plane++) {
        uint8_t bit = (uint8_t)(1 << plane);
        for (size_t i = 0; i < 32; i++) {
            codes[32 * plane + i] |= (uint8_t)(bytes[i] & bit) != 0 ? value : 0;
        }
    }
}

static void unpack_scale(const uint8_t *restrict unit, struct block_scales *restrict out)
{
    out->scale = read_half(unit);
}

static void unpack_scale_and_offset(const uint8_t *restrict unit, struct block_scales *restrict out)
{
    out->scale = read_half(unit);
    out->offset = read_half(unit + 2);
}

/* scale 2, signed codes 32 */
static void unpack_q8_0(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    for (size_t i = 0; i < 32; i++) {
        codes[i] = unit[2 + i] ^ 0x80;
    }
}

const struct block_format block_format_q8_0 = {
    .name = "Q8_0",
    .unit_elements = 32,
    .unit_bytes = 34,
    .code_bits = 8,
    .code_zero = 128,
    .unpack_codes = unpack_q8_0,
    .unpack_scales = unpack_scale,
};

/* scale 2, codes 16 */
static void unpack_q4_0(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    split_nibbles(unit + 2, 16, codes);
}

const struct block_format block_format_q4_0 = {
    .name = "Q4_0",
    .unit_elements = 32,
    .unit_bytes = 18,
    .code_bits = 4,
    .code_zero = 8,
    .unpack_codes = unpack_q4_0,
    .unpack_scales = unpack_scale,
};

/* scale 2, offset 2, codes 16 */
static void unpack_q4_1(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    split_nibbles(unit + 4, 16, codes);
}

const struct block_format block_format_q4_1 = {
    .name = "Q4_1",
    .unit_elements = 32,
    .unit_bytes = 20,
    .code_bits = 4,
    .unpack_codes = unpack_q4_1,
    .unpack_scales = unpack_scale_and_offset,
    .has_offset = true,
};

/* fifth bits 4, low bits 16 */
static inline void unpack_five_bits(const uint8_t *restrict bytes, uint8_t *restrict codes)
{
    /* Each of eight codes gets a copy of their byte, and tests its own bit of it. */
    static const uint8_t bits[32] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128,
                                     1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8_t copies[32];
    for (size_t i = 0; i < 4; i++) {
        memset(copies + 8 * i, bytes[i], 8);
    }

    split_nibbles(bytes + 4, 16, codes);
    for (size_t i = 0; i < 32; i++) {
        codes[i] |= (copies[i] & bits[i]) != 0 ? 16 : 0;
    }
}

/* scale 2, codes 20 */
static void unpack_q5_0(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    unpack_five_bits(unit + 2, codes);
}

const struct block_format block_format_q5_0 = {
    .name = "Q5_0",
    .unit_elements = 32,
    .unit_bytes = 22,
    .code_bits = 5,
    .code_zero = 16,
    .unpack_codes = unpack_q5_0,
    .unpack_scales = unpack_scale,
};

/* scale 2, offset 2, codes 20 */
static void unpack_q5_1(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    unpack_five_bits(unit + 4, codes);
}

const struct block_format block_format_q5_1 = {
    .name = "Q5_1",
    .unit_elements = 32,
    .unit_bytes = 24,
    .code_bits = 5,
    .unpack_codes = unpack_q5_1,
    .unpack_scales = unpack_scale_and_offset,
    .has_offset = true,
};

/* The K formats store a minimum, which is subtracted. */
static void unpack_scale_and_minimum(const uint8_t *bytes, struct block_scales *out)
{
    out->scale = read_half(bytes);
    out->offset = read_half(bytes + 2) ^ 0x8000;
}

/* groups 16, codes 64, scale 2, minimum 2 */
static void unpack_q2_k(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    split_pairs(unit + 16, codes);
    split_pairs(unit + 48, codes + 128);
}

static void unpack_q2_k_scales(const uint8_t *restrict unit, struct block_scales *restrict out)
{
    unpack_scale_and_minimum(unit + 80, out);
    for (size_t i = 0; i < 16; i++) {
        out->group_scales[i] = unit[i] & 15;
        out->group_offsets[i] = unit[i] >> 4;
    }
}

const struct block_format block_format_q2_k = {
    .name = "Q2_K",
    .unit_elements = 256,
    .unit_bytes = 84,
    .code_bits = 2,
    .unpack_codes = unpack_q2_k,
    .unpack_scales = unpack_q2_k_scales,
    .has_offset = true,
    .group_elements = 16,
    .group_bits = 4,
};

/* third bits 32, low bits 64, groups' low bits 8 and high bits 4, scale 2 */
static void unpack_q3_k(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    split_pairs(unit + 32, codes);
    split_pairs(unit + 64, codes + 128);
    add_bit_planes(unit, 4, codes);
}

static void unpack_q3_k_scales(const uint8_t *restrict unit, struct block_scales *restrict out)
{
    out->scale = read_half(unit + 108);
    split_nibbles(unit + 96, 8, out->group_scales);
    for (size_t i = 0; i < 16; i++) {
        out->group_scales[i] |= (unit[104 + i % 4] >> i / 4 * 2 & 3) << 4;
    }
}

const struct block_format block_format_q3_k = {
    .name = "Q3_K",
    .unit_elements = 256,
    .unit_bytes = 110,
    .code_bits = 3,
    .code_zero = 4,
    .unpack_codes = unpack_q3_k,
    .unpack_scales = unpack_q3_k_scales,
    .group_elements = 16,
    .group_bits = 6,
    .group_scale_zero = 32,
};

/* scale 2, minimum 2, groups 12, codes 128 */
static void unpack_q4_k(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    for (size_t i = 0; i < 4; i++) {
        split_nibbles(unit + 16 + 32 * i, 32, codes + 64 * i);
    }
}

/* Eight bytes hold the first four groups, and in their top bits those of the other four. */
static void unpack_q4_k_scales(const uint8_t *restrict unit, struct block_scales *restrict out)
{
    unpack_scale_and_minimum(unit, out);
    for (size_t i = 0; i < 4; i++) {
        uint8_t scale = unit[4 + i];
        uint8_t offset = unit[8 + i];
        uint8_t low_bits = unit[12 + i];
        out->group_scales[i] = scale & 63;
        out->group_offsets[i] = offset & 63;
        out->group_scales[4 + i] = (uint8_t)(scale >> 6 << 4 | (low_bits & 15));
        out->group_offsets[4 + i] = (uint8_t)(offset >> 6 << 4 | low_bits >> 4);
    }
}

const struct block_format block_format_q4_k = {
    .name = "Q4_K",
    .unit_elements = 256,
    .unit_bytes = 144,
    .code_bits = 4,
    .unpack_codes = unpack_q4_k,
    .unpack_scales = unpack_q4_k_scales,
    .has_offset = true,
    .group_elements = 32,
    .group_bits = 6,
};

/* scale 2, minimum 2, groups 12, fifth bits 32, low bits 128 */
static void unpack_q5_k(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    for (size_t i = 0; i < 4; i++) {
        split_nibbles(unit + 48 + 32 * i, 32, codes + 64 * i);
    }
    add_bit_planes(unit + 16, 16, codes);
}

const struct block_format block_format_q5_k = {
    .name = "Q5_K",
    .unit_elements = 256,
    .unit_bytes = 176,
    .code_bits = 5,
    .unpack_codes = unpack_q5_k,
    .unpack_scales = unpack_q4_k_scales,
    .has_offset = true,
    .group_elements = 32,
    .group_bits = 6,
};

/* low bits 128, high bits 64, signed groups 16, scale 2 */
static void unpack_q6_k(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    uint8_t high_bits[256];
    for (size_t i = 0; i < 2; i++) {
        split_nibbles(unit + 64 * i, 64, codes + 128 * i);
        split_pairs(unit + 128 + 32 * i, high_bits + 128 * i);
    }
    for (size_t i = 0; i < 256; i++) {
        codes[i] |= (uint8_t)(high_bits[i] << 4);
    }
}

static void unpack_q6_k_scales(const uint8_t *restrict unit, struct block_scales *restrict out)
{
    out->scale = read_half(unit + 208);
    for (size_t i = 0; i < 16; i++) {
        out->group_scales[i] = unit[192 + i] ^ 0x80;
    }
}

const struct block_format block_format_q6_k = {
    .name = "Q6_K",
    .unit_elements = 256,
    .unit_bytes = 210,
    .code_bits = 6,
    .code_zero = 32,
    .unpack_codes = unpack_q6_k,
    .unpack_scales = unpack_q6_k_scales,
    .group_elements = 16,
    .group_bits = 8,
    .group_scale_zero = 128,
};

static const float iq4_values[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                     1,    13,   25,  38,  53,  69,  89,  113};

const struct block_format block_format_iq4_nl = {
    .name = "IQ4_NL",
    .unit_elements = 32,
    .unit_bytes = 18,
    .code_bits = 4,
    .meaning = CODE_TABLE,
    .values = iq4_values,
    .unpack_codes = unpack_q4_0,
    .unpack_scales = unpack_scale,
};

/* scale 2, groups' high bits 2 and low bits 4, codes 128 */
static void unpack_iq4_xs(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    for (size_t i = 0; i < 8; i++) {
        split_nibbles(unit + 8 + 16 * i, 16, codes + 32 * i);
    }
}

static void unpack_iq4_xs_scales(const uint8_t *restrict unit, struct block_scales *restrict out)
{
    out->scale = read_half(unit);
    for (size_t i = 0; i < 8; i++) {
        unsigned high = read_half(unit + 2) >> 2 * i & 3;
        unsigned low = unit[4 + i / 2] >> i % 2 * 4 & 15;
        out->group_scales[i] = (uint8_t)(high << 4 | low);
    }
}

const struct block_format block_format_iq4_xs = {
    .name = "IQ4_XS",
    .unit_elements = 256,
    .unit_bytes = 136,
    .code_bits = 4,
    .meaning = CODE_TABLE,
    .values = iq4_values,
    .unpack_codes = unpack_iq4_xs,
    .unpack_scales = unpack_iq4_xs_scales,
    .group_elements = 32,
    .group_bits = 6,
    .group_scale_zero = 32,
};

/* exponent 1, codes 16 */
static void unpack_mxfp4(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    split_nibbles(unit + 1, 16, codes);
}

static void unpack_exponent(const uint8_t *restrict unit, struct block_scales *restrict out)
{
    out->scale = unit[0];
}

/* Twice the values of E2M1, whose negative zero GGUF reads as positive. */
static const float mxfp4_values[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

const struct block_format block_format_mxfp4 = {
    .name = "MXFP4",
    .unit_elements = 32,
    .unit_bytes = 17,
    .code_bits = 4,
    .meaning = CODE_TABLE,
    .values = mxfp4_values,
    .unpack_codes = unpack_mxfp4,
    .unpack_scales = unpack_exponent,
    .scale_type = SCALE_EXPONENT,
};
