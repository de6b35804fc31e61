/* test_model_attention [ROUNDS]
 * Attention on the CPU, at both precisions and on all kernels, against tests/model/plain/. Each
 * round draws other numbers, branches and passes. */
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tests/model/backend/int8_tables.h"
#include "tests/model/backend/replay.h"

static const struct sequence_shape shapes[] = {
    /* heads, kv heads, head size, window, length, first query, statistics, sinks */
    {6, 2, 8, 0, 150, 0, false, false},
    {7, 1, 16, 40, 200, 0, true, false},
    {2, 2, 20, 1, 40, 0, true, false},
    {3, 1, 64, 0, 140, 100, true, false},
    {2, 1, 80, 70, 150, 110, false, false},
    {2, 2, 96, 0, 70, 30, true, false},
    {2, 1, 128, 16, 70, 0, false, false},
    {1, 1, 256, 0, 70, 50, true, false},

    /* More queries in a row than a tile holds. */
    {100, 1, 2, 0, 3, 0, false, false},

    /* Across the ends of int8's segments, with windows that start on either side. */
    {1, 1, 8, 0, 2056, 2040, true, false},
    {1, 1, 16, 0, 4100, 4094, false, false},
    {2, 1, 16, 30, 2150, 2040, false, false},

    {6, 2, 20, 9, 70, 0, true, true},
    {4, 1, 64, 0, 30, 0, false, true},
    {3, 1, 8, 12, 2052, 2044, true, true},
};

static void check_and_close(struct rig *rig, const char *name, const struct sequences *sequences,
                            uint64_t *seed)
{
    rig->seed = test_random(seed);
    replay_sequences(rig, name, sequences);
    rig_close(rig);
}

static void f32_gives_the_plain_bits_however_it_is_batched(void **state)
{
    const size_t *rounds = *state;
    uint64_t seed = 1;

    for (size_t i = 0; i < *rounds * ARRAY_LENGTH(shapes); i++) {
        struct sequences sequences =
            sequences_draw(shapes[i % ARRAY_LENGTH(shapes)], i, ARITHMETIC_F32);
        for (enum isa isa = ISA_PORTABLE; isa < ISA_COUNT; isa = isa_next(isa)) {
            struct rig *rig = rig_open_native(isa, 1 + test_random(&seed) % 3);
            check_and_close(rig, isa_name(isa), &sequences, &seed);
        }
        sequences_free(&sequences);
    }
}

static void int8_gives_the_plain_bits_however_it_is_batched(void **state)
{
    const size_t *rounds = *state;
    struct int8_table tables[INT8_MAX_TABLES];
    size_t table_count = int8_tables_list(tables);
    uint64_t seed = 2;

    for (size_t i = 0; i < *rounds * ARRAY_LENGTH(shapes); i++) {
        struct sequences sequences =
            sequences_draw(shapes[i % ARRAY_LENGTH(shapes)], i, ARITHMETIC_INT8);
        for (size_t t = 0; t < table_count; t++) {
            struct rig *rig = int8_table_open(&tables[t], 1 + test_random(&seed) % 3);
            check_and_close(rig, tables[t].name, &sequences, &seed);
        }
        sequences_free(&sequences);
    }
}

/* The root mean square of the trunk's errors, as a share of that of its exact results. */
static double relative_error(const struct sequences *exact, enum arithmetic arithmetic)
{
    struct sequences rough = sequences_draw(exact->shape, 1, arithmetic);
    double errors = 0;
    double squares = 0;

    for (size_t i = 0; i < exact->shape.length * exact->out_width; i++) {
        double wanted = exact->all[0].expected[i];
        errors += pow(rough.all[0].expected[i] - wanted, 2);
        squares += wanted * wanted;
    }
    sequences_free(&rough);
    return sqrt(errors / squares);
}

static void the_plain_arithmetic_is_close_to_doubles(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(shapes); i++) {
        struct sequences exact = sequences_draw(shapes[i], 1, ARITHMETIC_DOUBLE);
        assert_true(relative_error(&exact, ARITHMETIC_F32) < 1e-5);
        assert_true(relative_error(&exact, ARITHMETIC_INT8) < 0.025);
        sequences_free(&exact);
    }
}

int main(int argc, char **argv)
{
    size_t rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(f32_gives_the_plain_bits_however_it_is_batched, &rounds),
        cmocka_unit_test_prestate(int8_gives_the_plain_bits_however_it_is_batched, &rounds),
        cmocka_unit_test(the_plain_arithmetic_is_close_to_doubles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
