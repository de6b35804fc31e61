#include "base/number_map.h"
#include "tests/support/test.h"

enum {
    KEYS = 200,
    STEPS = 20000,
};

static void agrees_with_an_array(void **state)
{
    (void)state;
    uint64_t keys[KEYS] = {0};
    uint64_t values[KEYS] = {0};
    uint64_t seed = 1;
    for (size_t i = 1; i < KEYS; i++) {
        keys[i] = test_random(&seed) * KEYS + i;
    }

    struct number_map map = {0};
    for (size_t step = 0; step < STEPS; step++) {
        size_t chosen = test_random(&seed) % KEYS;
        uint64_t value = test_random(&seed) % 3;
        assert_int_equal(number_map_set(&map, keys[chosen], value), values[chosen]);
        values[chosen] = value;

        size_t other = test_random(&seed) % KEYS;
        assert_int_equal(number_map_get(&map, keys[other]), values[other]);
    }
    number_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
