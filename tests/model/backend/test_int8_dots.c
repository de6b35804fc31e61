/* The integer products of every matrix unit, against a plain loop. */
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/backend/cpu/int8/int8.h"
#include "tests/model/backend/int8_tables.h"
#include "tests/model/backend/tile_twin.h"

struct operands {
    struct dots dots;
    uint8_t *rows;
    int8_t *columns;
    int32_t *starts;
    size_t row_bytes;
    size_t column_bytes;
    size_t column_count;
};

/* No larger than a unit may touch, so that a sanitizer sees any more. */
static struct operands allocate_operands(size_t row_count, size_t strip_count, size_t block_count)
{
    size_t padded_rows = size_round_up(row_count, INT8_ROW_GROUP);
    struct operands operands = {
        .row_bytes = block_count * padded_rows * INT8_BLOCK,
        .column_bytes = block_count * strip_count * INT8_STRIP_BYTES,
        .column_count = strip_count * INT8_STRIP_COLUMNS,
    };
    operands.rows = memory_allocate(operands.row_bytes, 1);
    operands.columns = memory_allocate(operands.column_bytes, 1);
    operands.starts = memory_allocate(operands.column_count, sizeof(int32_t));

    operands.dots = (struct dots){
        .rows = operands.rows,
        .row_count = row_count,
        .block_stride = padded_rows * INT8_BLOCK,
        .block_count = block_count,
        .columns = operands.columns,
        .strip_count = strip_count,
        .starts = operands.starts,
        .sums = memory_allocate(padded_rows * operands.column_count, sizeof(int32_t)),
    };
    return operands;
}

static void free_operands(struct operands *operands)
{
    free(operands->dots.sums);
    free(operands->starts);
    free(operands->columns);
    free(operands->rows);
}

static uint32_t plain_sum(const struct dots *dots, size_t row, size_t column)
{
    uint32_t sum = dots->starts != NULL ? (uint32_t)dots->starts[column] : 0;
    for (size_t block = 0; block < dots->block_count; block++) {
        const uint8_t *bytes = dots->rows + block * dots->block_stride + row * INT8_BLOCK;
        size_t strip = block * dots->strip_count + column / 16;
        const int8_t *numbers = dots->columns + strip * INT8_STRIP_BYTES + column % 16 * 4;

        for (size_t k = 0; k < INT8_BLOCK; k++) {
            sum += (uint32_t)(bytes[k] * numbers[k / 4 * 64 + k % 4]);
        }
    }
    return sum;
}

static void check_every_table(const struct operands *operands)
{
    const struct dots *dots = &operands->dots;
    size_t size = dots->row_count * operands->column_count * sizeof(uint32_t);
    uint32_t *expected = memory_allocate(size, 1);
    for (size_t i = 0; i < size / sizeof *expected; i++) {
        expected[i] = plain_sum(dots, i / operands->column_count, i % operands->column_count);
    }

    struct int8_table tables[INT8_MAX_TABLES];
    size_t table_count = int8_tables_list(tables);
    for (size_t t = 0; t < table_count; t++) {
        memset(dots->sums, 0x55, size);
        tables[t].kernels->dots(dots);
        if (memcmp(dots->sums, expected, size) != 0) {
            fail_msg("%s: %zu rows by %zu strips", tables[t].name, dots->row_count,
                     dots->strip_count);
        }
    }
    free(expected);
}

static void fill_randomly(void *bytes, size_t size, uint64_t *seed)
{
    for (size_t i = 0; i < size; i++) {
        ((uint8_t *)bytes)[i] = (uint8_t)test_random(seed);
    }
}

static void sums_are_exact_in_every_shape(void **state)
{
    (void)state;
    const size_t row_counts[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 32, 33, 48, 50};
    uint64_t seed = 1;

    for (size_t r = 0; r < ARRAY_LENGTH(row_counts); r++) {
        for (size_t strips = 1; strips <= 7; strips++) {
            struct operands operands = allocate_operands(row_counts[r], strips, 1 + r % 3);
            fill_randomly(operands.rows, operands.row_bytes, &seed);
            fill_randomly(operands.columns, operands.column_bytes, &seed);
            fill_randomly(operands.starts, operands.column_count * sizeof(int32_t), &seed);
            if (test_random(&seed) % 2 == 0) {
                operands.dots.starts = NULL;
            }

            check_every_table(&operands);
            free_operands(&operands);
        }
    }
}

/* AVX2's own product of bytes would hold the sum of two such products to 16 bits. */
static void extreme_bytes_do_not_saturate(void **state)
{
    (void)state;
    const int numbers[] = {INT8_MIN, INT8_MAX};

    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        struct operands operands = allocate_operands(7, 2, 2);
        memset(operands.rows, UINT8_MAX, operands.row_bytes);
        memset(operands.columns, numbers[i], operands.column_bytes);

        check_every_table(&operands);
        assert_int_equal(operands.dots.sums[0], 2 * INT8_BLOCK * UINT8_MAX * numbers[i]);
        free_operands(&operands);
    }
}

/* The start and the sum of the bytes each overflow. What they add up to does not. */
static void the_deepest_sums_wrap_around_to_the_right_answer(void **state)
{
    (void)state;
    for (int number = -INT8_LIMIT; number <= INT8_LIMIT; number += 2 * INT8_LIMIT) {
        struct operands operands = allocate_operands(5, 1, INT8_MAX_DEPTH / INT8_BLOCK);
        memset(operands.rows, INT8_ROW_OFFSET + INT8_LIMIT, operands.row_bytes);
        memset(operands.columns, number, operands.column_bytes);

        int64_t total = (int64_t)number * INT8_MAX_DEPTH;
        for (size_t column = 0; column < operands.column_count; column++) {
            operands.starts[column] = (int32_t)(uint32_t)(-INT8_ROW_OFFSET * total);
        }

        check_every_table(&operands);
        assert_true(operands.dots.sums[0] == INT8_LIMIT * total);
        free_operands(&operands);
    }
}

static void a_broken_matrix_unit_is_refused(void **state)
{
    (void)state;
    struct error error;
    struct backend_options options = {.isa = ISA_AMX};

    tile_twin_is_broken = true;
    struct backend *backend = int8_open(&options, &int8_kernels_tile_twin, &error);
    tile_twin_is_broken = false;

    assert_null(backend);
    test_require_contains(error.message, "amx instructions gave wrong sums");
    test_require_contains(error.message, "--isa");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_are_exact_in_every_shape),
        cmocka_unit_test(extreme_bytes_do_not_saturate),
        cmocka_unit_test(the_deepest_sums_wrap_around_to_the_right_answer),
        cmocka_unit_test(a_broken_matrix_unit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
