#include "tests/support/test.h"

#include <math.h>

#include "base/half.h"

/* By the definition in IEEE 754. A NaN keeps its fraction. */
static uint32_t expected_bits(uint32_t half)
{
    int exponent = (int)(half >> 10 & 0x1F);
    uint32_t fraction = half & 0x3FF;
    uint32_t sign = half >> 15 << 31;
    if (exponent == 0x1F) {
        return sign | half_bits_from_float(INFINITY) | fraction << 13;
    }

    float magnitude = exponent == 0 ? ldexpf((float)fraction / 1024, -14)
                                    : ldexpf(1 + (float)fraction / 1024, exponent - 15);
    return sign | half_bits_from_float(magnitude);
}

static void every_f16_widens_exactly(void **state)
{
    (void)state;
    for (uint32_t half = 0; half <= UINT16_MAX; half++) {
        assert_int_equal(half_bits_from_float(half_widen_f16((uint16_t)half)), expected_bits(half));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_f16_widens_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
