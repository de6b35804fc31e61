/* The kernels of `--precision int8`. There is a table for each kind of matrix unit. All that such a
 * unit does is `struct dots`, whose sums are exact, and the float steps around it have one order,
 * so all tables give the same bits. docs/reference/int8.md states the arithmetic. */
#pragma once

#include <stdint.h>

#include "model/backend/cpu/kernels/kernels.h"
#include "model/backend/cpu/kernels/prefetcher.h"

enum {
    /* Quantised numbers lie within ± this. */
    INT8_LIMIT = 127,
    /* A row's are held this much too high, since VNNI wants one of its operands unsigned. */
    INT8_ROW_OFFSET = 128,
    /* Up to this many products of quantised numbers add up within 32 bits. */
    INT8_MAX_DEPTH = 133120,

    /* The depth is padded to whole blocks. */
    INT8_BLOCK = 64,
    /* Columns lie in strips. A strip's block is [INT8_BLOCK / INT8_STEP][columns][INT8_STEP]. */
    INT8_STEP = 4,
    INT8_STRIP_COLUMNS = 16,
    INT8_STRIP_BYTES = INT8_STRIP_COLUMNS * INT8_BLOCK,

    /* A matrix unit may read, and write sums for, whole groups of this many rows. */
    INT8_ROW_GROUP = 16,
};

/* Numbers that are all zero have this as their largest size, so that they have a scale too. */
#define INT8_SMALLEST_RANGE 0x1p-100F

/* sums = starts + rows · columns, modulo 2^32. */
struct dots {
    const uint8_t *rows; /* [block_count][row_count][INT8_BLOCK] */
    size_t row_count;
    size_t block_stride; /* of `rows` */
    size_t block_count;

    const int8_t *columns; /* [block_count][strip_count][INT8_STRIP_BYTES] */
    size_t strip_count;
    const int32_t *starts; /* one for each column, or NULL for zeros */
    int32_t *sums;         /* [row_count][strip_count × INT8_STRIP_COLUMNS] */

    struct prefetcher *prefetcher; /* or NULL; it takes a step for each block and tile of rows */
};

/* Where the k-th number of a strip's column lies within the strip's block, from its first. */
static inline size_t int8_place_in_strip(size_t k)
{
    return k / INT8_STEP * INT8_STEP * INT8_STRIP_COLUMNS + k % INT8_STEP;
}

/* What a product needs of a quantised row besides its bytes. */
struct int8_row_terms {
    float scale;
    float start; /* the row times the matrix's centres */
};

/* The rows of one operation, quantised for one matrix. */
struct int8_rows {
    uint8_t *bytes; /* as `struct dots` has them */
    size_t block_stride;
    struct int8_row_terms *terms;
};

/* One row, and what the matrix has for each input, padded with zeros to whole blocks. */
struct int8_source {
    const float *values;
    size_t depth;
    const float *centres;
    const float *spreads;
    float *scratch; /* whole blocks */
};

/* A panel is each column's scale, then each column's start, which takes the rows' offset out of
 * the sums again, and then the columns, as `struct dots` has them. */
struct int8_panel {
    float *scales;
    int32_t *starts;
    int8_t *columns;
};

static inline size_t int8_column_bytes(size_t depth)
{
    return sizeof(float) + sizeof(int32_t) + size_round_up(depth, INT8_BLOCK);
}

static inline struct int8_panel int8_panel_at(char *memory, size_t panel_columns)
{
    return (struct int8_panel){
        .scales = (float *)memory,
        .starts = (int32_t *)(memory + panel_columns * sizeof(float)),
        .columns = (int8_t *)(memory + panel_columns * (sizeof(float) + sizeof(int32_t))),
    };
}

struct int8_kernels {
    size_t panel_columns;

    /* Readies the calling thread, and multiplies. The other kernels have this inside them. */
    void (*dots)(const struct dots *dots);

    /* Rotates `size` values, which are whole blocks, and rounds them to bytes that are
     * INT8_ROW_OFFSET too high. Returns their scale. */
    float (*quantise)(float *values, size_t size, uint8_t *out, size_t block_stride);
    void (*rotate_back)(float *values, size_t size);

    void (*quantise_row)(const struct int8_source *source, const struct int8_rows *rows,
                         size_t row);
    /* The product's `prepared` is its `struct int8_rows`. */
    void (*multiply)(const struct product *product);

    struct attention_kernels attention;
};

extern const struct int8_kernels int8_kernels_portable;
extern const struct int8_kernels int8_kernels_avx2;
extern const struct int8_kernels int8_kernels_avx2vnni;
extern const struct int8_kernels int8_kernels_avx512;
extern const struct int8_kernels int8_kernels_avx512vnni;
extern const struct int8_kernels int8_kernels_amx;
extern const struct int8_kernels int8_kernels_neon;
extern const struct int8_kernels int8_kernels_neondot;

const struct int8_kernels *int8_kernels_for(enum isa isa, bool with_vnni);
