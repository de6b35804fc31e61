/* Vectors of 16 floats on 64-bit Arm, as four registers. portable.h says what each operation means.
 */
#pragma once

#include <arm_neon.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    SIMD_WIDTH = 16
};

/* Named quarters, since the compiler keeps an array of them in memory more readily. */
typedef struct {
    float32x4_t q0, q1, q2, q3;
} f32x16;

static inline f32x16 simd_splat(float value)
{
    float32x4_t quarter = vdupq_n_f32(value);
    return (f32x16){quarter, quarter, quarter, quarter};
}

static inline f32x16 simd_load(const float *from)
{
    return (f32x16){vld1q_f32(from), vld1q_f32(from + 4), vld1q_f32(from + 8),
                    vld1q_f32(from + 12)};
}

static inline void simd_store(float *to, f32x16 a)
{
    vst1q_f32(to, a.q0);
    vst1q_f32(to + 4, a.q1);
    vst1q_f32(to + 8, a.q2);
    vst1q_f32(to + 12, a.q3);
}

static inline f32x16 simd_load_first(const float *from, size_t count, float fill)
{
    if (count == SIMD_WIDTH) {
        return simd_load(from);
    }

    float padded[SIMD_WIDTH];
    simd_store(padded, simd_splat(fill));
    memcpy(padded, from, count * sizeof *from);
    return simd_load(padded);
}

static inline void simd_store_first(float *to, size_t count, f32x16 a)
{
    if (count == SIMD_WIDTH) {
        simd_store(to, a);
        return;
    }

    float all[SIMD_WIDTH];
    simd_store(all, a);
    memcpy(to, all, count * sizeof *to);
}

static inline f32x16 simd_load_bf16(const uint16_t *from)
{
    uint16x8_t low = vld1q_u16(from);
    uint16x8_t high = vld1q_u16(from + 8);
    return (f32x16){
        vreinterpretq_f32_u32(vshll_n_u16(vget_low_u16(low), 16)),
        vreinterpretq_f32_u32(vshll_high_n_u16(low, 16)),
        vreinterpretq_f32_u32(vshll_n_u16(vget_low_u16(high), 16)),
        vreinterpretq_f32_u32(vshll_high_n_u16(high, 16)),
    };
}

static inline f32x16 simd_load_f16(const uint16_t *from)
{
    float16x8_t low = vreinterpretq_f16_u16(vld1q_u16(from));
    float16x8_t high = vreinterpretq_f16_u16(vld1q_u16(from + 8));
    return (f32x16){vcvt_f32_f16(vget_low_f16(low)), vcvt_high_f32_f16(low),
                    vcvt_f32_f16(vget_low_f16(high)), vcvt_high_f32_f16(high)};
}

static inline f32x16 simd_add(f32x16 a, f32x16 b)
{
    return (f32x16){vaddq_f32(a.q0, b.q0), vaddq_f32(a.q1, b.q1), vaddq_f32(a.q2, b.q2),
                    vaddq_f32(a.q3, b.q3)};
}

static inline f32x16 simd_sub(f32x16 a, f32x16 b)
{
    return (f32x16){vsubq_f32(a.q0, b.q0), vsubq_f32(a.q1, b.q1), vsubq_f32(a.q2, b.q2),
                    vsubq_f32(a.q3, b.q3)};
}

static inline f32x16 simd_mul(f32x16 a, f32x16 b)
{
    return (f32x16){vmulq_f32(a.q0, b.q0), vmulq_f32(a.q1, b.q1), vmulq_f32(a.q2, b.q2),
                    vmulq_f32(a.q3, b.q3)};
}

static inline f32x16 simd_div(f32x16 a, f32x16 b)
{
    return (f32x16){vdivq_f32(a.q0, b.q0), vdivq_f32(a.q1, b.q1), vdivq_f32(a.q2, b.q2),
                    vdivq_f32(a.q3, b.q3)};
}

static inline f32x16 simd_fma(f32x16 a, f32x16 b, f32x16 c)
{
    return (f32x16){vfmaq_f32(c.q0, a.q0, b.q0), vfmaq_f32(c.q1, a.q1, b.q1),
                    vfmaq_f32(c.q2, a.q2, b.q2), vfmaq_f32(c.q3, a.q3, b.q3)};
}

static inline f32x16 simd_select_less(f32x16 a, f32x16 b, f32x16 yes, f32x16 no)
{
    return (f32x16){vbslq_f32(vcltq_f32(a.q0, b.q0), yes.q0, no.q0),
                    vbslq_f32(vcltq_f32(a.q1, b.q1), yes.q1, no.q1),
                    vbslq_f32(vcltq_f32(a.q2, b.q2), yes.q2, no.q2),
                    vbslq_f32(vcltq_f32(a.q3, b.q3), yes.q3, no.q3)};
}

/* Arm's own maximum and minimum treat NaN and the two zeros otherwise. */
static inline f32x16 simd_max(f32x16 a, f32x16 b)
{
    return simd_select_less(b, a, a, b);
}

static inline f32x16 simd_min(f32x16 a, f32x16 b)
{
    return simd_select_less(a, b, a, b);
}

static inline float32x4_t simd_quarter_exponent(float32x4_t a)
{
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(a), 23));
}

static inline f32x16 simd_exponent_from_low_bits(f32x16 a)
{
    return (f32x16){simd_quarter_exponent(a.q0), simd_quarter_exponent(a.q1),
                    simd_quarter_exponent(a.q2), simd_quarter_exponent(a.q3)};
}

static inline f32x16 simd_floor(f32x16 a)
{
    return (f32x16){vrndmq_f32(a.q0), vrndmq_f32(a.q1), vrndmq_f32(a.q2), vrndmq_f32(a.q3)};
}

static inline f32x16 simd_fraction(f32x16 a)
{
    return simd_sub(a, simd_floor(a));
}

static inline f32x16 simd_scale(f32x16 a, f32x16 exponent)
{
    f32x16 shifted = simd_add(simd_floor(exponent), simd_splat(0x1.8p23F + 127.0F));
    return simd_mul(a, simd_exponent_from_low_bits(shifted));
}

/* Multiplying by ± 1 is exact, so each step rounds as a sum or a difference does. */
static inline float32x4_t simd_quarter_hadamard(float32x4_t a)
{
    a = vfmaq_f32(vrev64q_f32(a), a, (float32x4_t){1, -1, 1, -1});
    return vfmaq_f32(vextq_f32(a, a, 2), a, (float32x4_t){1, 1, -1, -1});
}

static inline f32x16 simd_hadamard(f32x16 a)
{
    a = (f32x16){simd_quarter_hadamard(a.q0), simd_quarter_hadamard(a.q1),
                 simd_quarter_hadamard(a.q2), simd_quarter_hadamard(a.q3)};
    a = (f32x16){vaddq_f32(a.q0, a.q1), vsubq_f32(a.q0, a.q1), vaddq_f32(a.q2, a.q3),
                 vsubq_f32(a.q2, a.q3)};
    return (f32x16){vaddq_f32(a.q0, a.q2), vaddq_f32(a.q1, a.q3), vsubq_f32(a.q0, a.q2),
                    vsubq_f32(a.q1, a.q3)};
}

static inline f32x16 simd_load_integers(const int32_t *from)
{
    return (f32x16){vcvtq_f32_s32(vld1q_s32(from)), vcvtq_f32_s32(vld1q_s32(from + 4)),
                    vcvtq_f32_s32(vld1q_s32(from + 8)), vcvtq_f32_s32(vld1q_s32(from + 12))};
}

/* Rounded to the nearest whole numbers, and held to 0..65535. */
static inline uint16x8_t simd_round_quarters(float32x4_t low, float32x4_t high)
{
    return vqmovn_high_u32(vqmovn_u32(vcvtnq_u32_f32(low)), vcvtnq_u32_f32(high));
}

static inline void simd_store_bytes(uint8_t *to, const f32x16 *four)
{
#pragma GCC unroll 4
    for (size_t v = 0; v < 4; v++) {
        uint16x8_t low = simd_round_quarters(four[v].q0, four[v].q1);
        uint16x8_t high = simd_round_quarters(four[v].q2, four[v].q3);
        vst1q_u8(to + v * SIMD_WIDTH, vqmovn_high_u16(vqmovn_u16(low), high));
    }
}

/* Arm's own sum across a register adds neighbours, which is another tree. */
static inline float simd_sum(f32x16 a)
{
    float32x4_t four = vaddq_f32(vaddq_f32(a.q0, a.q2), vaddq_f32(a.q1, a.q3));
    return vpadds_f32(vadd_f32(vget_low_f32(four), vget_high_f32(four)));
}

static inline float32x4_t simd_quarter_max(float32x4_t a, float32x4_t b)
{
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

static inline float simd_largest(f32x16 a)
{
    float32x4_t four = simd_quarter_max(simd_quarter_max(a.q0, a.q2), simd_quarter_max(a.q1, a.q3));
    float32x4_t two = simd_quarter_max(four, vextq_f32(four, four, 2));
    return vgetq_lane_f32(simd_quarter_max(two, vextq_f32(two, two, 1)), 0);
}

static inline uint16x8_t simd_narrow_masks(uint32x4_t low, uint32x4_t high)
{
    return vuzp1q_u16(vreinterpretq_u16_u32(low), vreinterpretq_u16_u32(high));
}

static inline uint32_t simd_less_mask(f32x16 a, f32x16 b)
{
    const uint16x8_t bits = {1, 2, 4, 8, 16, 32, 64, 128};
    uint16x8_t low = simd_narrow_masks(vcltq_f32(a.q0, b.q0), vcltq_f32(a.q1, b.q1));
    uint16x8_t high = simd_narrow_masks(vcltq_f32(a.q2, b.q2), vcltq_f32(a.q3, b.q3));
    return vaddvq_u16(vorrq_u16(vandq_u16(low, bits), vandq_u16(high, vshlq_n_u16(bits, 8))));
}

static inline size_t simd_store_selected_quarter(float *to, uint32_t mask, float32x4_t quarter)
{
    /* For each mask of four bits, the places of those that are set. */
    static const uint32_t places[16][4] = {
        {0}, {0},    {1},    {0, 1},    {2},    {0, 2},    {1, 2},    {0, 1, 2},
        {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3},
    };

    /* Place p is the bytes 4p to 4p + 3. */
    uint32x4_t order =
        vmlaq_n_u32(vdupq_n_u32(0x03020100), vld1q_u32(places[mask & 15]), 0x04040404);
    uint8x16_t bytes = vqtbl1q_u8(vreinterpretq_u8_f32(quarter), vreinterpretq_u8_u32(order));
    vst1q_f32(to, vreinterpretq_f32_u8(bytes));
    return (size_t)__builtin_popcount(mask & 15);
}

static inline size_t simd_store_selected(float *to, uint32_t mask, f32x16 a)
{
    size_t count = simd_store_selected_quarter(to, mask, a.q0);
    count += simd_store_selected_quarter(to + count, mask >> 4, a.q1);
    count += simd_store_selected_quarter(to + count, mask >> 8, a.q2);
    count += simd_store_selected_quarter(to + count, mask >> 12, a.q3);
    return count;
}

typedef uint64x2_t fixed_sum;

static inline fixed_sum simd_fixed_zero(void)
{
    return vdupq_n_u64(0);
}

/* Scaling by a power of two is exact, and the conversion rounds to the nearest, ties to even. */
static inline uint64x2_t simd_fixed_units(float32x4_t quarter)
{
    float32x4_t units = vmulq_n_f32(quarter, 0x1p40F);
    return vaddq_u64(vcvtnq_u64_f64(vcvt_f64_f32(vget_low_f32(units))),
                     vcvtnq_u64_f64(vcvt_high_f64_f32(units)));
}

static inline fixed_sum simd_fixed_add(fixed_sum sum, f32x16 a)
{
    uint64x2_t low = vaddq_u64(simd_fixed_units(a.q0), simd_fixed_units(a.q1));
    uint64x2_t high = vaddq_u64(simd_fixed_units(a.q2), simd_fixed_units(a.q3));
    return vaddq_u64(sum, vaddq_u64(low, high));
}

static inline uint64_t simd_fixed_total(fixed_sum sum)
{
    return vaddvq_u64(sum);
}

typedef struct {
    uint32x4_t q0, q1, q2, q3;
} u32x16;

static inline u32x16 simd_words_splat(uint32_t value)
{
    uint32x4_t quarter = vdupq_n_u32(value);
    return (u32x16){quarter, quarter, quarter, quarter};
}

static inline u32x16 simd_words_from(uint32_t first)
{
    const uint32x4_t index = {0, 1, 2, 3};
    return (u32x16){vaddq_u32(index, vdupq_n_u32(first)), vaddq_u32(index, vdupq_n_u32(first + 4)),
                    vaddq_u32(index, vdupq_n_u32(first + 8)),
                    vaddq_u32(index, vdupq_n_u32(first + 12))};
}

static inline void simd_words_store(uint32_t *to, u32x16 a)
{
    vst1q_u32(to, a.q0);
    vst1q_u32(to + 4, a.q1);
    vst1q_u32(to + 8, a.q2);
    vst1q_u32(to + 12, a.q3);
}

static inline u32x16 simd_words_xor(u32x16 a, u32x16 b)
{
    return (u32x16){veorq_u32(a.q0, b.q0), veorq_u32(a.q1, b.q1), veorq_u32(a.q2, b.q2),
                    veorq_u32(a.q3, b.q3)};
}

static inline void simd_words_multiply_quarter(uint32x4_t a, uint32_t factor, uint32x4_t *high,
                                               uint32x4_t *low)
{
    uint32x4_t first = vreinterpretq_u32_u64(vmull_n_u32(vget_low_u32(a), factor));
    uint32x4_t second = vreinterpretq_u32_u64(vmull_high_n_u32(a, factor));
    *high = vuzp2q_u32(first, second);
    *low = vuzp1q_u32(first, second);
}

static inline void simd_words_multiply(u32x16 a, uint32_t factor, u32x16 *high, u32x16 *low)
{
    simd_words_multiply_quarter(a.q0, factor, &high->q0, &low->q0);
    simd_words_multiply_quarter(a.q1, factor, &high->q1, &low->q1);
    simd_words_multiply_quarter(a.q2, factor, &high->q2, &low->q2);
    simd_words_multiply_quarter(a.q3, factor, &high->q3, &low->q3);
}

static inline f32x16 simd_words_halved(u32x16 a)
{
    return (f32x16){vcvtq_f32_u32(vshrq_n_u32(a.q0, 1)), vcvtq_f32_u32(vshrq_n_u32(a.q1, 1)),
                    vcvtq_f32_u32(vshrq_n_u32(a.q2, 1)), vcvtq_f32_u32(vshrq_n_u32(a.q3, 1))};
}

static inline f32x16 simd_bits_as_number(f32x16 a)
{
    return (f32x16){
        vcvtq_f32_s32(vreinterpretq_s32_f32(a.q0)), vcvtq_f32_s32(vreinterpretq_s32_f32(a.q1)),
        vcvtq_f32_s32(vreinterpretq_s32_f32(a.q2)), vcvtq_f32_s32(vreinterpretq_s32_f32(a.q3))};
}

static inline u32x16 simd_words_load(const uint32_t *from)
{
    return (u32x16){vld1q_u32(from), vld1q_u32(from + 4), vld1q_u32(from + 8),
                    vld1q_u32(from + 12)};
}

static inline u32x16 simd_words_load_bytes(const uint8_t *from)
{
    uint16x8_t low = vmovl_u8(vld1_u8(from));
    uint16x8_t high = vmovl_u8(vld1_u8(from + 8));
    return (u32x16){vmovl_u16(vget_low_u16(low)), vmovl_high_u16(low),
                    vmovl_u16(vget_low_u16(high)), vmovl_high_u16(high)};
}

static inline u32x16 simd_words_and(u32x16 a, u32x16 b)
{
    return (u32x16){vandq_u32(a.q0, b.q0), vandq_u32(a.q1, b.q1), vandq_u32(a.q2, b.q2),
                    vandq_u32(a.q3, b.q3)};
}

static inline u32x16 simd_words_or(u32x16 a, u32x16 b)
{
    return (u32x16){vorrq_u32(a.q0, b.q0), vorrq_u32(a.q1, b.q1), vorrq_u32(a.q2, b.q2),
                    vorrq_u32(a.q3, b.q3)};
}

static inline u32x16 simd_words_and_or(u32x16 a, u32x16 b, u32x16 c)
{
    return simd_words_or(simd_words_and(a, b), c);
}

static inline u32x16 simd_words_shift_left(u32x16 a, unsigned count)
{
    return (u32x16){a.q0 << count, a.q1 << count, a.q2 << count, a.q3 << count};
}

static inline u32x16 simd_words_shift_right(u32x16 a, unsigned count)
{
    return (u32x16){a.q0 >> count, a.q1 >> count, a.q2 >> count, a.q3 >> count};
}

static inline f32x16 simd_words_as_floats(u32x16 a)
{
    return (f32x16){vreinterpretq_f32_u32(a.q0), vreinterpretq_f32_u32(a.q1),
                    vreinterpretq_f32_u32(a.q2), vreinterpretq_f32_u32(a.q3)};
}

static inline u32x16 simd_floats_as_words(f32x16 a)
{
    return (u32x16){vreinterpretq_u32_f32(a.q0), vreinterpretq_u32_f32(a.q1),
                    vreinterpretq_u32_f32(a.q2), vreinterpretq_u32_f32(a.q3)};
}

static inline float32x4_t simd_quarter_look_up(uint8x16x4_t table, uint32x4_t index)
{
    /* The places of the entry's four bytes. */
    uint32x4_t places =
        vmlaq_n_u32(vdupq_n_u32(0x03020100), vandq_u32(index, vdupq_n_u32(15)), 0x04040404);
    return vreinterpretq_f32_u8(vqtbl4q_u8(table, vreinterpretq_u8_u32(places)));
}

static inline f32x16 simd_look_up(f32x16 table, u32x16 index)
{
    uint8x16x4_t bytes = {{vreinterpretq_u8_f32(table.q0), vreinterpretq_u8_f32(table.q1),
                           vreinterpretq_u8_f32(table.q2), vreinterpretq_u8_f32(table.q3)}};
    return (f32x16){simd_quarter_look_up(bytes, index.q0), simd_quarter_look_up(bytes, index.q1),
                    simd_quarter_look_up(bytes, index.q2), simd_quarter_look_up(bytes, index.q3)};
}
