/* The int8 kernels, on each instruction set with and without VNNI, against their definition. */
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/int8/kernels.h"
#include "tests/model/backend/reencoded.h"

enum {
    COLUMNS = 16,
    SUM_LANES = 16,
    MAX_DEPTH = 3 * INT8_BLOCK,
    MAX_BLOCKS = MAX_DEPTH / INT8_BLOCK,
};

struct product_case {
    size_t rows;
    size_t depth;
    float in[PRODUCT_MAX_ROWS][MAX_DEPTH];
    float centres[MAX_DEPTH];
    float spreads[MAX_DEPTH];
    int weights[COLUMNS][MAX_DEPTH];
    float scales[COLUMNS][MAX_BLOCKS];
};

static float centres_times_row(const struct product_case *test, size_t row)
{
    float lanes[SUM_LANES] = {0};
    for (size_t k = 0; k < test->depth; k++) {
        lanes[k % SUM_LANES] = fmaf(test->in[row][k], test->centres[k], lanes[k % SUM_LANES]);
    }
    for (size_t half = SUM_LANES / 2; half > 0; half /= 2) {
        for (size_t i = 0; i < half; i++) {
            lanes[i] += lanes[half + i];
        }
    }
    return lanes[0];
}

static float defined_output(const struct product_case *test, size_t row, size_t column)
{
    float sum = centres_times_row(test, row);
    for (size_t first = 0; first < test->depth; first += INT8_BLOCK) {
        size_t end = size_min(first + INT8_BLOCK, test->depth);
        float largest = INT8_SMALLEST_RANGE;
        for (size_t k = first; k < end; k++) {
            largest = fmaxf(largest, fabsf(test->in[row][k] * test->spreads[k]));
        }

        long dot = 0;
        for (size_t k = first; k < end; k++) {
            double scaled = (double)(test->in[row][k] * test->spreads[k]) * (INT8_LIMIT / largest);
            dot += lrint(scaled) * test->weights[column][k];
        }
        float scale = largest / INT8_LIMIT * test->scales[column][first / INT8_BLOCK];
        sum = fmaf((float)dot, scale, sum);
    }
    return sum;
}

static uint8_t *pack_panel(const struct int8_kernels *kernels, const struct product_case *test)
{
    size_t block_bytes = kernels->panel_columns * INT8_COLUMN_BLOCK_BYTES;
    size_t step = kernels->step_depth;
    uint8_t *panel = memory_allocate(MAX_BLOCKS, block_bytes);

    for (size_t column = 0; column < COLUMNS; column++) {
        for (size_t k = 0; k < test->depth; k++) {
            uint8_t *block = panel + k / INT8_BLOCK * block_bytes;
            size_t place = (k % INT8_BLOCK / step * kernels->panel_columns + column) * step;
            block[place + k % step] = (uint8_t)(test->weights[column][k] + INT8_WEIGHT_OFFSET);
            memcpy(block + kernels->panel_columns * INT8_BLOCK + column * sizeof(float),
                   &test->scales[column][k / INT8_BLOCK], sizeof(float));
        }
    }
    return panel;
}

static void check_kernels(const struct int8_kernels *kernels, const struct product_case *test)
{
    float starts[PRODUCT_MAX_ROWS];
    struct int8_rows rows = {.count = test->rows, .starts = starts};
    rows.blocks = memory_allocate(test->rows * MAX_BLOCKS, kernels->block_bytes);
    for (size_t row = 0; row < test->rows; row++) {
        struct int8_source source = {test->in[row], test->centres, test->spreads, test->depth};
        kernels->quantise(&source, &rows, row);
    }

    float out[PRODUCT_MAX_ROWS * COLUMNS];
    uint8_t *panel = pack_panel(kernels, test);
    struct product product = {
        .out = out,
        .out_stride = COLUMNS,
        .panel = panel,
        .rows = test->rows,
        .depth = test->depth,
        .columns = COLUMNS,
    };
    kernels->multiply(&product, &rows);

    for (size_t i = 0; i < test->rows * COLUMNS; i++) {
        assert_true(out[i] == defined_output(test, i / COLUMNS, i % COLUMNS));
    }
    free(panel);
    free(rows.blocks);
}

static void check_everywhere(const struct product_case *test)
{
    for (enum isa isa = 0; isa <= isa_best(); isa++) {
        check_kernels(int8_kernels_for(isa, false), test);
        if (isa_has_vnni(isa)) {
            check_kernels(int8_kernels_for(isa, true), test);
        }
    }

#ifdef __x86_64__
    if (isa_is_supported(ISA_AVX512) && isa_has_vnni(ISA_AVX512)) {
        check_kernels(&int8_kernels_avx2vnni_reencoded, test);
    }
#endif
}

static struct product_case *random_case(size_t rows, size_t depth, uint64_t seed)
{
    struct product_case *test = memory_allocate(1, sizeof *test);
    test->rows = rows;
    test->depth = depth;

    for (size_t k = 0; k < depth; k++) {
        test->centres[k] = test_random_float(&seed);
        test->spreads[k] = fabsf(test_random_float(&seed));
        for (size_t row = 0; row < rows; row++) {
            test->in[row][k] = test_random_float(&seed);
        }
        for (size_t column = 0; column < COLUMNS; column++) {
            test->weights[column][k] =
                (int)(test_random(&seed) % (2 * INT8_LIMIT + 1)) - INT8_LIMIT;
            test->scales[column][k / INT8_BLOCK] = fabsf(test_random_float(&seed));
        }
    }
    return test;
}

static void products_are_exact_sums_of_blocks(void **state)
{
    (void)state;
    const size_t depths[] = {1, 40, INT8_BLOCK, INT8_BLOCK + 1, MAX_DEPTH};
    const size_t rows[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 17, PRODUCT_MAX_ROWS};

    for (size_t d = 0; d < ARRAY_LENGTH(depths); d++) {
        for (size_t r = 0; r < ARRAY_LENGTH(rows); r++) {
            struct product_case *test = random_case(rows[r], depths[d], 1 + d + r);
            check_everywhere(test);
            free(test);
        }
    }
}

/* Rows of all 127, all -127, zeros and tiny numbers meet columns of all 127 and all -127. */
static void the_largest_sums_do_not_saturate(void **state)
{
    (void)state;
    const float values[] = {1.0F, -1.0F, 0.0F, 1e-38F};
    struct product_case *test = random_case(ARRAY_LENGTH(values), MAX_DEPTH, 1);

    for (size_t k = 0; k < MAX_DEPTH; k++) {
        test->spreads[k] = 1.0F;
        test->weights[0][k] = INT8_LIMIT;
        test->weights[1][k] = -INT8_LIMIT;
        for (size_t row = 0; row < test->rows; row++) {
            test->in[row][k] = values[row];
        }
    }
    check_everywhere(test);
    free(test);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_are_exact_sums_of_blocks),
        cmocka_unit_test(the_largest_sums_do_not_saturate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
