#include "daemon/dispatch/rate.h"

#include "tests/support/test.h"

enum {
    START_MS = 123000
};

static void a_steady_rate_reads_the_same_early_and_late_and_then_fades(void **state)
{
    (void)state;
    struct rate rate = {0};
    assert_float_equal(rate_per_second(&rate, START_MS), 0, 0);
    rate_add(&rate, 0, START_MS);

    uint64_t now_ms = START_MS;
    while (now_ms < START_MS + 60000) {
        now_ms += 10;
        rate_add(&rate, 5, now_ms);
        if (now_ms >= START_MS + 1000) {
            assert_float_equal(rate_per_second(&rate, now_ms), 500, 1);
        }
    }

    assert_float_equal(rate_per_second(&rate, now_ms + 4500), 500 * 5 / 9.5, 1);
    assert_float_equal(rate_per_second(&rate, now_ms + 10000), 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_rate_reads_the_same_early_and_late_and_then_fades),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
