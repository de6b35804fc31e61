/* Each block format against its own package; see scripts/fixtures/block_formats.py. */
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/files/quantised_tensor.h"
#include "model/files/safetensors.h"
#include "tests/model/files/quantised_samples.h"

static int open_fixture(void **state)
{
    struct error error;
    *state = safetensors_open("fixtures/block_formats.safetensors", &error);
    return *state == NULL;
}

static int close_fixture(void **state)
{
    safetensors_close(*state);
    return 0;
}

static const struct tensor *find(const struct safetensors *file, const char *name, const char *part)
{
    char *whole_name = memory_format("%s.%s", name, part);
    const struct tensor *tensor = safetensors_find(file, whole_name);
    free(whole_name);
    return tensor;
}

static void require_same_bits(const struct tensor *got, const struct tensor *expected, size_t first,
                              size_t count)
{
    struct error error;
    float *values = memory_allocate(2 * count, sizeof *values);
    test_require(tensor_read_floats(got, first, count, values, &error), &error);
    test_require(tensor_read_floats(expected, first, count, values + count, &error), &error);

    require_same_floats(expected->name, values, values + count, count);
    free(values);
}

/* The whole, a run that starts and ends within blocks, and every second row. */
static void check_tensor(const struct tensor *got, const struct tensor *expected)
{
    require_same_bits(got, expected, 0, expected->element_count);
    require_same_bits(got, expected, 37, expected->element_count - 50);

    struct row_selector odd = {.first = 1, .run = 1, .period = 2};
    struct tensor some = tensor_select(got, odd);
    struct tensor expected_some = tensor_select(expected, odd);
    require_same_bits(&some, &expected_some, 0, some.element_count);
}

static void gguf_formats_have_the_bits_of_the_gguf_package(void **state)
{
    for (size_t i = 0; i < sample_scheme_count; i++) {
        const struct block_format *format = sample_schemes[i].format;
        if (format->unpack_scales != NULL) {
            const struct tensor *weights = find(*state, format->name, "weights");
            struct tensor tensor = *weights;
            tensor.offset_bytes = find(*state, format->name, "codes")->offset_bytes;
            quantised_tensor_set_format(&tensor, format);
            check_tensor(&tensor, weights);
        }
    }
}

static void the_others_have_the_bits_of_compressed_tensors(void **state)
{
    const struct {
        const char *name;
        const struct block_format *format;
        size_t block_rows;
        size_t block_columns;
    } cases[] = {
        {"fp8-tensor", &block_format_fp8, 0, 0},
        {"fp8-row", &block_format_fp8, 1, 0},
        {"fp8-block", &block_format_fp8, 4, 48},
        {"w8a8", &block_format_int8, 1, 0},
        {"w8a8-asymmetric", &block_format_int8, 1, 0},
        {"w8a16", &block_format_packed_int8, 1, 32},
        {"w4a16", &block_format_packed_int4, 1, 32},
        {"w4a16-asymmetric", &block_format_packed_int4, 1, 16},
        {"mxfp4", &block_format_packed_fp4, 1, 32},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        const struct tensor *weights = find(*state, cases[i].name, "weights");
        struct quantised_parts parts = {
            .format = cases[i].format,
            .rank = 2,
            .shape = {weights->shape[0], weights->shape[1]},
            .codes = find(*state, cases[i].name, "codes"),
            .scales = find(*state, cases[i].name, "scales"),
            .zero_points = find(*state, cases[i].name, "zero_points"),
            .block_rows = cases[i].block_rows,
            .block_columns = cases[i].block_columns,
            .rounds_to_scale_type = true,
        };

        struct error error;
        struct tensor tensor;
        test_require(quantised_tensor_join(&parts, &tensor, &error), &error);
        check_tensor(&tensor, weights);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gguf_formats_have_the_bits_of_the_gguf_package),
        cmocka_unit_test(the_others_have_the_bits_of_compressed_tensors),
    };
    return cmocka_run_group_tests(tests, open_fixture, close_fixture);
}
