/* The kernels of `--precision int8`. There is a table for each instruction set, with and without
 * VNNI. Integer sums are exact and the float steps have one order, so all give the same bits. */
#pragma once

#include <stdint.h>

#include "model/backend/cpu/kernels/kernels.h"

enum {
    /* This many neighbouring inputs share a scale. */
    INT8_BLOCK = 64,
    /* Quantised values lie within ± this. */
    INT8_LIMIT = 127,
    /* Weights are stored this much too high, since VNNI wants one of its operands unsigned. */
    INT8_WEIGHT_OFFSET = 128,
    /* One block of one column of a panel: its weights and its scale. */
    INT8_COLUMN_BLOCK_BYTES = INT8_BLOCK + sizeof(float),
};

/* A block of zeros has this as its largest size, so that it has a scale like any other. */
#define INT8_SMALLEST_RANGE 0x1p-100F

/* The rows of one operation, quantised for one matrix. */
struct int8_rows {
    size_t count;
    void *blocks;  /* [blocks][count], each of the kernels' `block_bytes` */
    float *starts; /* [count]: each row times the matrix's centres */
};

/* One row, and what the matrix has for each input. */
struct int8_source {
    const float *values;
    const float *centres;
    const float *spreads;
    size_t depth;
};

/* A panel is a series of blocks. Each holds [INT8_BLOCK / step_depth][panel_columns][step_depth]
 * weights, and then [panel_columns] scales. */
struct int8_kernels {
    size_t panel_columns;
    size_t step_depth;
    size_t block_bytes;

    void (*quantise)(const struct int8_source *source, const struct int8_rows *rows, size_t row);
    /* The product's own `in` is not read. */
    void (*multiply)(const struct product *product, const struct int8_rows *rows);
};

extern const struct int8_kernels int8_kernels_portable;
extern const struct int8_kernels int8_kernels_avx2;
extern const struct int8_kernels int8_kernels_avx2vnni;
extern const struct int8_kernels int8_kernels_avx512;
extern const struct int8_kernels int8_kernels_avx512vnni;

const struct int8_kernels *int8_kernels_for(enum isa isa, bool with_vnni);
