/* Each kernel, on each instruction set, against a plain loop. */
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/kernels/kernels.h"

static float *random_floats(size_t count, uint64_t *seed)
{
    float *values = memory_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = test_random_float(seed);
    }
    return values;
}

/* The order of arithmetic that every product promises. */
static float serial_product(const struct product *product, size_t panel_columns, size_t row,
                            size_t column)
{
    float sum = 0.0F;
    for (size_t k = 0; k < product->depth; k++) {
        float weight = ((const float *)product->panel)[k * panel_columns + column];
        sum = fmaf(product->in[row * product->in_stride + k], weight, sum);
    }
    return product->bias != NULL ? sum + product->bias[column] : sum;
}

static void check_output(enum epilogue epilogue, float got, float y, float before)
{
    if (epilogue == EPILOGUE_GELU) {
        double inner = sqrt(2 / M_PI) * (y + 0.044715 * y * y * y);
        assert_true(fabs(got - 0.5 * y * (1 + tanh(inner))) < 1e-6 * (1 + fabsf(y)));
    } else if (epilogue == EPILOGUE_EXACT_GELU) {
        assert_true(fabs(got - 0.5 * y * erfc(-y / M_SQRT2)) < 4e-7 * (1 + fabsf(y)));
    } else if (epilogue == EPILOGUE_SILU) {
        assert_true(fabs(got - y / (1 + exp(-(double)y))) < 1e-6 * (1 + fabsf(y)));
    } else if (epilogue == EPILOGUE_MULTIPLY) {
        assert_true(got == y * before);
    } else {
        assert_true(got == (epilogue == EPILOGUE_ADD ? y + before : y));
    }
}

static void check_product(const struct cpu_kernels *kernels, size_t rows, size_t depth,
                          uint64_t *seed)
{
    size_t stride = kernels->panel_columns;
    float *in = random_floats(rows * depth, seed);
    float *panel = random_floats(depth * stride, seed);
    float *bias = random_floats(stride, seed);
    float *before = random_floats(rows * stride, seed);

    struct product product = {
        .in = in,
        .in_stride = depth,
        .out = memory_copy(before, rows * stride * sizeof(float)),
        .out_stride = stride,
        .panel = panel,
        .bias = test_random(seed) % 2 == 0 ? bias : NULL,
        .rows = rows,
        .depth = depth,
        .columns = size_min(stride, 1 + test_random(seed) % (2 * stride)),
        .epilogue = test_random(seed) % EPILOGUE_COUNT,
    };
    kernels->multiply(&product);

    for (size_t i = 0; i < rows * stride; i++) {
        if (i % stride < product.columns) {
            float y = serial_product(&product, stride, i / stride, i % stride);
            check_output(product.epilogue, product.out[i], y, before[i]);
        } else {
            assert_true(product.out[i] == before[i]);
        }
    }

    free(product.out);
    free(before);
    free(bias);
    free(panel);
    free(in);
}

static void products_are_serial_chains_of_fused_multiply_adds(void **state)
{
    (void)state;
    const size_t depths[] = {1, 40, 1025, 2300};
    uint64_t seed = 1;

    for (enum isa isa = 0; isa < ISA_COUNT; isa = isa_next(isa)) {
        for (size_t rows = 1; rows < 20; rows++) {
            for (size_t i = 0; i < ARRAY_LENGTH(depths); i++) {
                check_product(cpu_kernels_for(isa), rows, depths[i], &seed);
            }
        }
        check_product(cpu_kernels_for(isa), PRODUCT_MAX_ROWS, 1100, &seed);
    }
}

/* Each finite value, against its definition by sign, exponent and fraction. */
static void every_narrow_value_widens_exactly(void **state)
{
    (void)state;
    const int fraction_bits[] = {[TENSOR_F16] = 10, [TENSOR_BF16] = 7};

    for (enum tensor_type type = TENSOR_F16; type <= TENSOR_BF16; type++) {
        int bits = fraction_bits[type];
        int infinite = (1 << (15 - bits)) - 1;

        for (int value = 0; value <= UINT16_MAX; value++) {
            int exponent = (value & INT16_MAX) >> bits;
            int significand = (value & ((1 << bits) - 1)) + (exponent > 0 ? 1 << bits : 0);
            double size = ldexp(significand, (exponent > 0 ? exponent : 1) - infinite / 2 - bits);

            uint16_t narrow[16] = {0};
            narrow[value % 16] = (uint16_t)value;
            for (enum isa isa = 0; exponent < infinite && isa < ISA_COUNT; isa = isa_next(isa)) {
                float wide[16];
                cpu_kernels_for(isa)->widen(type, narrow, 16, wide);
                assert_true(wide[value % 16] == (value > INT16_MAX ? -size : size));
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_are_serial_chains_of_fused_multiply_adds),
        cmocka_unit_test(every_narrow_value_widens_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
