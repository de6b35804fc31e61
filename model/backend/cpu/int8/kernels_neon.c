/* Plain ARMv8 has no dot products, so rows and columns are widened to 16 bits. */
#include "model/backend/cpu/int8/dot_neon.h"
#include "model/backend/cpu/int8/kernels.h"

/* Of 32 registers, the sums take 12 and a step of the columns 8. With a fourth row, GCC 12 copies
 * sums from register to register. */
enum {
    TILE_ROWS = 3,
    TILE_STRIPS = 1,
};

typedef struct {
    int16_t at[INT8_BLOCK];
} dot_row;

/* For each of a step's four numbers, the first eight columns and the last eight. */
typedef struct {
    int16x8_t low[INT8_STEP];
    int16x8_t high[INT8_STEP];
} dot_columns;

static inline void dot_load_row(dot_row *row, const uint8_t *bytes)
{
#pragma GCC unroll 8
    for (size_t k = 0; k < INT8_BLOCK; k += 8) {
        vst1q_s16(row->at + k, vreinterpretq_s16_u16(vmovl_u8(vld1_u8(bytes + k))));
    }
}

static inline dot_columns dot_load_columns(const int8_t *bytes)
{
    int8x16x4_t steps = vld4q_s8(bytes);
    dot_columns columns;
#pragma GCC unroll 4
    for (size_t i = 0; i < INT8_STEP; i++) {
        columns.low[i] = vmovl_s8(vget_low_s8(steps.val[i]));
        columns.high[i] = vmovl_high_s8(steps.val[i]);
    }
    return columns;
}

static inline i32x16 add_products(i32x16 sums, int16x8_t low, int16x8_t high, int16_t x)
{
    return (i32x16){
        vmlal_n_s16(sums.q0, vget_low_s16(low), x),
        vmlal_high_n_s16(sums.q1, low, x),
        vmlal_n_s16(sums.q2, vget_low_s16(high), x),
        vmlal_high_n_s16(sums.q3, high, x),
    };
}

static inline i32x16 dot_add(i32x16 sums, dot_columns columns, const dot_row *row, size_t k)
{
    int16x4_t x = vld1_s16(row->at + k);
    sums = add_products(sums, columns.low[0], columns.high[0], vget_lane_s16(x, 0));
    sums = add_products(sums, columns.low[1], columns.high[1], vget_lane_s16(x, 1));
    sums = add_products(sums, columns.low[2], columns.high[2], vget_lane_s16(x, 2));
    return add_products(sums, columns.low[3], columns.high[3], vget_lane_s16(x, 3));
}

#define KERNEL_TABLE int8_kernels_neon
#include "model/backend/cpu/int8/vector_table.h"
