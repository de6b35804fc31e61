#include "model/backend/cpu/int8/self_check.h"

/* Whole and partial tiles of every unit. */
enum {
    ROWS = 3 * INT8_ROW_GROUP,
    STRIPS = 5,
    COLUMNS = STRIPS * INT8_STRIP_COLUMNS,
    BLOCKS = 2,
};

struct operands {
    uint8_t rows[BLOCKS][ROWS][INT8_BLOCK];
    int8_t columns[BLOCKS][STRIPS][INT8_STRIP_BYTES];
    int32_t starts[COLUMNS];
    int32_t sums[ROWS][COLUMNS];
};

static int8_t *column_number(struct operands *operands, size_t column, size_t k)
{
    int8_t *strip = operands->columns[k / INT8_BLOCK][column / INT8_STRIP_COLUMNS];
    return strip + column % INT8_STRIP_COLUMNS * INT8_STEP + int8_place_in_strip(k % INT8_BLOCK);
}

/* The first row and the first two columns are as large as they can be. */
static void fill(struct operands *operands)
{
    for (size_t k = 0; k < (size_t)BLOCKS * INT8_BLOCK; k++) {
        for (size_t row = 0; row < ROWS; row++) {
            operands->rows[k / INT8_BLOCK][row][k % INT8_BLOCK] =
                (uint8_t)(UINT8_MAX + row * (k * k + 3 * row));
        }
        for (size_t column = 2; column < COLUMNS; column++) {
            int byte = (uint8_t)(column * (7 * k + column) + k / 3);
            *column_number(operands, column, k) = (int8_t)(byte + INT8_MIN);
        }
        *column_number(operands, 0, k) = INT8_MAX;
        *column_number(operands, 1, k) = INT8_MIN;
    }

    for (size_t column = 0; column < COLUMNS; column++) {
        operands->starts[column] = 1000 - 77 * (int32_t)column;
    }
}

static int32_t plain_sum(struct operands *operands, size_t row, size_t column)
{
    int32_t sum = operands->starts[column];
    for (size_t k = 0; k < (size_t)BLOCKS * INT8_BLOCK; k++) {
        sum += operands->rows[k / INT8_BLOCK][row][k % INT8_BLOCK] *
               *column_number(operands, column, k);
    }
    return sum;
}

bool int8_self_check(const struct int8_kernels *kernels)
{
    struct operands operands;
    fill(&operands);
    kernels->dots(&(struct dots){
        .rows = operands.rows[0][0],
        .row_count = ROWS,
        .block_stride = sizeof operands.rows[0],
        .block_count = BLOCKS,
        .columns = operands.columns[0][0],
        .strip_count = STRIPS,
        .starts = operands.starts,
        .sums = operands.sums[0],
    });

    for (size_t row = 0; row < ROWS; row++) {
        for (size_t column = 0; column < COLUMNS; column++) {
            if (operands.sums[row][column] != plain_sum(&operands, row, column)) {
                return false;
            }
        }
    }
    return true;
}
