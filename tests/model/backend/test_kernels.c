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
        .epilogue = test_random(seed) % (EPILOGUE_SILU + 1),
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

    for (enum isa isa = 0; isa <= isa_best(); isa++) {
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
            for (enum isa isa = 0; exponent < infinite && isa <= isa_best(); isa++) {
                float wide[16];
                cpu_kernels_for(isa)->widen(type, narrow, 16, wide);
                assert_true(wide[value % 16] == (value > INT16_MAX ? -size : size));
            }
        }
    }
}

enum {
    TABLE_BLOCKS = 12,
    MAX_LENGTH = TABLE_BLOCKS * KV_BLOCK_TOKENS,
    MAX_HEAD = 144,
};

struct attention_case {
    struct attention_tile tile;
    block_id tables[TILE_MAX_QUERIES][TABLE_BLOCKS];
    float queries[TILE_MAX_QUERIES][MAX_HEAD];
    float outs[TILE_MAX_QUERIES][MAX_HEAD];
    float scores[TILE_MAX_QUERIES][MAX_LENGTH];
    float sums[TILE_MAX_QUERIES][MAX_HEAD];
    float *cache;
};

static float *slot_at(const struct attention_case *test, size_t query, size_t position,
                      bool is_value, size_t d)
{
    const struct attention_tile *tile = &test->tile;
    float *keys =
        test->cache + test->tables[query][position / KV_BLOCK_TOKENS] * tile->block_stride;
    size_t slot = position % KV_BLOCK_TOKENS;
    return is_value ? keys + (KV_BLOCK_TOKENS + slot) * tile->padded_size + d
                    : keys + d * KV_BLOCK_TOKENS + slot;
}

/* Every slot that no query may see holds NaN, which would spoil any result that it touched. */
static void make_case(struct attention_case *test, size_t head_size, uint64_t *seed)
{
    struct attention_tile *tile = &test->tile;
    tile->query_count = 1 + test_random(seed) % TILE_MAX_QUERIES;
    tile->shared_blocks = test_random(seed) % (TABLE_BLOCKS - 1);
    tile->head_size = head_size;
    tile->padded_size = size_round_up(head_size, 16);
    tile->block_stride = 2 * tile->padded_size * KV_BLOCK_TOKENS;
    tile->scale = 0.7F;

    size_t floats = tile->block_stride * TABLE_BLOCKS * TILE_MAX_QUERIES;
    test->cache = memory_allocate(floats, sizeof(float));
    memset(test->cache, 0xFF, floats * sizeof(float));
    tile->cache = test->cache;

    for (size_t q = 0; q < tile->query_count; q++) {
        size_t shortest = 1 + (size_max(tile->shared_blocks, 1) - 1) * KV_BLOCK_TOKENS;
        tile->lengths[q] = shortest + test_random(seed) % (MAX_LENGTH - shortest);
        tile->starts[q] = test_random(seed) % 2 == 0 ? 0 : test_random(seed) % tile->lengths[q];
        for (size_t b = 0; b < TABLE_BLOCKS; b++) {
            test->tables[q][b] =
                (block_id)(b * TILE_MAX_QUERIES + (b < tile->shared_blocks ? 0 : q));
        }
        for (size_t d = 0; d < head_size; d++) {
            test->queries[q][d] = test_random_float(seed);
            for (size_t position = tile->starts[q]; position < tile->lengths[q]; position++) {
                *slot_at(test, q, position, false, d) = test_random_float(seed);
                *slot_at(test, q, position, true, d) = test_random_float(seed);
            }
        }

        tile->queries[q] = test->queries[q];
        tile->tables[q] = test->tables[q];
        tile->outs[q] = test->outs[q];
        tile->scores[q] = test->scores[q];
        tile->sums[q] = test->sums[q];
    }
}

static void check_against_doubles(const struct attention_case *test, size_t query)
{
    const struct attention_tile *tile = &test->tile;
    double mix[MAX_HEAD] = {0};
    double total = 0;

    for (size_t position = tile->starts[query]; position < tile->lengths[query]; position++) {
        double score = 0;
        for (size_t d = 0; d < tile->head_size; d++) {
            score += (double)test->queries[query][d] * *slot_at(test, query, position, false, d);
        }

        double weight = exp(score * tile->scale);
        total += weight;
        for (size_t d = 0; d < tile->head_size; d++) {
            mix[d] += weight * *slot_at(test, query, position, true, d);
        }
    }

    for (size_t d = 0; d < tile->head_size; d++) {
        assert_true(fabs(test->outs[query][d] - mix[d] / total) < 1e-5);
    }
}

static void check_against_alone(const struct attention_case *test, size_t query)
{
    float out[MAX_HEAD];
    struct attention_tile alone = test->tile;
    alone.query_count = 1;
    alone.shared_blocks = 0;
    alone.queries[0] = test->queries[query];
    alone.tables[0] = test->tables[query];
    alone.starts[0] = test->tile.starts[query];
    alone.lengths[0] = test->tile.lengths[query];
    alone.outs[0] = out;

    cpu_kernels_portable.attend(&alone);
    assert_memory_equal(out, test->outs[query], alone.head_size * sizeof(float));
}

static void attention_in_company_gives_the_bits_of_attention_alone(void **state)
{
    (void)state;
    const size_t head_sizes[] = {8, 20, 64, 80, 128, 140};
    uint64_t seed = 2;

    for (enum isa isa = 0; isa <= isa_best(); isa++) {
        for (size_t round = 0; round < 10 * ARRAY_LENGTH(head_sizes); round++) {
            struct attention_case test = {0};
            make_case(&test, head_sizes[round % ARRAY_LENGTH(head_sizes)], &seed);
            cpu_kernels_for(isa)->attend(&test.tile);

            for (size_t query = 0; query < test.tile.query_count; query++) {
                check_against_doubles(&test, query);
                check_against_alone(&test, query);
            }
            free(test.cache);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_are_serial_chains_of_fused_multiply_adds),
        cmocka_unit_test(every_narrow_value_widens_exactly),
        cmocka_unit_test(attention_in_company_gives_the_bits_of_attention_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
