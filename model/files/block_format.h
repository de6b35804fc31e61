/* How quantised weights are stored. Each format unpacks to the same form: a code of a few bits for
 * each weight, and a scale for each block of neighbours in a row. In float32,
 *
 *     weight = scale × group scale × (value(code) - zero point) + offset × group offset
 *
 * where a format may lack any term but the scale and the value. At most one of these operations
 * rounds, so they give the same bits fused or not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum scale_type {
    SCALE_F16,
    SCALE_BF16,
    SCALE_F32,
    SCALE_EXPONENT, /* a byte e, which stands for 2^(e - 128) */
};

enum code_meaning {
    CODE_INTEGER, /* the code less `code_zero` */
    CODE_TABLE,   /* one of 16 `values` */
    CODE_E4M3,    /* a float of 8 bits, without infinities */
};

enum {
    MAX_BLOCK_GROUPS = 16
};

/* What the weights of a block share. */
struct block_scales {
    uint32_t scale;  /* its bits */
    uint16_t offset; /* F16 */
    int16_t zero_point;

    /* Codes. Those of the scales count from `group_scale_zero`. */
    uint8_t group_scales[MAX_BLOCK_GROUPS];
    uint8_t group_offsets[MAX_BLOCK_GROUPS];
};

struct block_format {
    const char *name;

    /* Weights are unpacked in units of so many. */
    size_t unit_elements;
    size_t unit_bytes;

    unsigned code_bits;
    enum code_meaning meaning;
    int code_zero;
    const float *values;

    /* Gives a byte for each code of one unit. */
    void (*unpack_codes)(const uint8_t *unit, uint8_t *codes);

    /* If the scales lie in a second tensor: the type of the elements that hold the codes. A row
     * is then whole elements, but may end within a unit. */
    const char *element_type;

    /* The rest is only for formats in which a unit is a block and holds its own scales. */

    void (*unpack_scales)(const uint8_t *unit, struct block_scales *out);
    enum scale_type scale_type;
    bool has_offset;

    size_t group_elements; /* 0 if a block has no groups */
    unsigned group_bits;
    int group_scale_zero;
};

/* GGUF's. */
extern const struct block_format block_format_q8_0;
extern const struct block_format block_format_q4_0;
extern const struct block_format block_format_q4_1;
extern const struct block_format block_format_q5_0;
extern const struct block_format block_format_q5_1;
extern const struct block_format block_format_q2_k;
extern const struct block_format block_format_q3_k;
extern const struct block_format block_format_q4_k;
extern const struct block_format block_format_q5_k;
extern const struct block_format block_format_q6_k;
extern const struct block_format block_format_iq4_nl;
extern const struct block_format block_format_iq4_xs;
extern const struct block_format block_format_mxfp4;

/* Those of safetensors, whose scales lie in a second tensor. Of two codes in a byte, the first is
 * in the low bits. */
extern const struct block_format block_format_fp8;         /* F8_E4M3 */
extern const struct block_format block_format_int8;        /* I8 */
extern const struct block_format block_format_packed_int4; /* eight in an I32 */
extern const struct block_format block_format_packed_int8; /* four in an I32 */
extern const struct block_format block_format_packed_fp4;  /* MXFP4: two in a U8 */
