/* The block formats of safetensors, which store a row's codes in order and its scales apart. */
#include <string.h>

#include "model/files/block_format.h"

enum {
    UNIT = 32
};

static void unpack_bytes(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    memcpy(codes, unit, UNIT);
}

static void unpack_signed_bytes(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    for (size_t i = 0; i < UNIT; i++) {
        codes[i] = unit[i] ^ 0x80;
    }
}

static void unpack_nibbles(const uint8_t *restrict unit, uint8_t *restrict codes)
{
    for (size_t i = 0; i < UNIT / 2; i++) {
        codes[2 * i] = unit[i] & 15;
        codes[2 * i + 1] = unit[i] >> 4;
    }
}

const struct block_format block_format_fp8 = {
    .name = "FP8",
    .unit_elements = UNIT,
    .unit_bytes = UNIT,
    .code_bits = 8,
    .meaning = CODE_E4M3,
    .unpack_codes = unpack_bytes,
    .element_type = "F8_E4M3",
};

const struct block_format block_format_int8 = {
    .name = "INT8",
    .unit_elements = UNIT,
    .unit_bytes = UNIT,
    .code_bits = 8,
    .code_zero = 128,
    .unpack_codes = unpack_signed_bytes,
    .element_type = "I8",
};

const struct block_format block_format_packed_int4 = {
    .name = "packed INT4",
    .unit_elements = UNIT,
    .unit_bytes = UNIT / 2,
    .code_bits = 4,
    .code_zero = 8,
    .unpack_codes = unpack_nibbles,
    .element_type = "I32",
};

const struct block_format block_format_packed_int8 = {
    .name = "packed INT8",
    .unit_elements = UNIT,
    .unit_bytes = UNIT,
    .code_bits = 8,
    .code_zero = 128,
    .unpack_codes = unpack_bytes,
    .element_type = "I32",
};

/* Twice the values of E2M1, as SCALE_EXPONENT is half of E8M0. */
static const float fp4_values[16] = {0, 1, 2, 3, 4, 6, 8, 12, -0.0F, -1, -2, -3, -4, -6, -8, -12};

const struct block_format block_format_packed_fp4 = {
    .name = "MXFP4",
    .unit_elements = UNIT,
    .unit_bytes = UNIT / 2,
    .code_bits = 4,
    .meaning = CODE_TABLE,
    .values = fp4_values,
    .unpack_codes = unpack_nibbles,
    .element_type = "U8",
};
