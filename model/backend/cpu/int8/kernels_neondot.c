/* SDOT wants both operands signed. So each of a row's bytes is taken 128 too low, and afterwards
 * each sum gets 128 times its column's total back. */
#include "model/backend/cpu/int8/dot_neon.h"
#include "model/backend/cpu/int8/kernels.h"

/* Of 32 registers, the sums take 24 and a step of the columns 4. */
enum {
    TILE_ROWS = 6,
    TILE_STRIPS = 1,
};

typedef struct {
    int8_t at[INT8_BLOCK];
} dot_row;

typedef struct {
    int8x16_t q0, q1, q2, q3;
} dot_columns;

static inline void dot_load_row(dot_row *row, const uint8_t *bytes)
{
#pragma GCC unroll 4
    for (size_t k = 0; k < INT8_BLOCK; k += sizeof(int8x16_t)) {
        uint8x16_t lowered = vsubq_u8(vld1q_u8(bytes + k), vdupq_n_u8(INT8_ROW_OFFSET));
        vst1q_s8(row->at + k, vreinterpretq_s8_u8(lowered));
    }
}

static inline dot_columns dot_load_columns(const int8_t *bytes)
{
    return (dot_columns){vld1q_s8(bytes), vld1q_s8(bytes + 16), vld1q_s8(bytes + 32),
                         vld1q_s8(bytes + 48)};
}

/* Every column is multiplied by the first four bytes of `x`. */
static inline i32x16 add_dots(i32x16 sums, dot_columns columns, int8x8_t x)
{
    return (i32x16){
        vdotq_lane_s32(sums.q0, columns.q0, x, 0),
        vdotq_lane_s32(sums.q1, columns.q1, x, 0),
        vdotq_lane_s32(sums.q2, columns.q2, x, 0),
        vdotq_lane_s32(sums.q3, columns.q3, x, 0),
    };
}

static inline i32x16 dot_add(i32x16 sums, dot_columns columns, const dot_row *row, size_t k)
{
    uint32_t step;
    memcpy(&step, row->at + k, sizeof step);
    return add_dots(sums, columns, vreinterpret_s8_u32(vset_lane_u32(step, vdup_n_u32(0), 0)));
}

static i32x16 column_totals(const struct dots *dots, size_t strip)
{
    const int32x4_t zeros = vdupq_n_s32(0);
    i32x16 totals = {zeros, zeros, zeros, zeros};

    for (size_t block = 0; block < dots->block_count; block++) {
        const int8_t *columns =
            dots->columns + (block * dots->strip_count + strip) * INT8_STRIP_BYTES;
        for (size_t k = 0; k < INT8_BLOCK; k += INT8_STEP) {
            totals =
                add_dots(totals, dot_load_columns(columns + k * INT8_STRIP_COLUMNS), vdup_n_s8(1));
        }
    }
    return totals;
}

static void restore_row_offsets(const struct dots *dots)
{
    for (size_t strip = 0; strip < dots->strip_count; strip++) {
        i32x16 totals = column_totals(dots, strip);

        for (size_t row = 0; row < dots->row_count; row++) {
            int32_t *at = dots->sums + (row * dots->strip_count + strip) * INT8_STRIP_COLUMNS;
            i32x16 sums = dot_load_sums(at);
            sums.q0 = vmlaq_n_s32(sums.q0, totals.q0, INT8_ROW_OFFSET);
            sums.q1 = vmlaq_n_s32(sums.q1, totals.q1, INT8_ROW_OFFSET);
            sums.q2 = vmlaq_n_s32(sums.q2, totals.q2, INT8_ROW_OFFSET);
            sums.q3 = vmlaq_n_s32(sums.q3, totals.q3, INT8_ROW_OFFSET);
            dot_store_sums(at, sums);
        }
    }
}

#define DOT_CORRECTION restore_row_offsets
#define KERNEL_TABLE int8_kernels_neondot
#include "model/backend/cpu/int8/vector_table.h"
