/* Each instruction set's vector operations, against their definitions in portable.h. */
#include "tests/support/test.h"

#include <float.h>
#include <math.h>

#include "base/half.h"
#include "base/isa.h"
#include "base/memory.h"
#include "tests/base/simd/probe.h"

enum {
    ROUNDS = (UINT16_MAX + 1) / PROBE_WIDTH, /* enough to widen every 16-bit value */
};

static probe_function *const probes[ISA_COUNT] = {
#ifdef __x86_64__
    [ISA_AVX2] = probe_avx2,
    [ISA_AVX512] = probe_avx512,
    [ISA_AMX] = probe_avx512,
#endif
#ifdef __aarch64__
    [ISA_NEON] = probe_neon,
#endif
};

/* Rounds take turns: ordinary numbers, any bits, special values among ordinary ones, and zeros. */
static float draw_float(size_t round, uint64_t *seed)
{
    const float specials[] = {0.0F,    -0.0F,        NAN,     -NAN, INFINITY, -INFINITY,
                              FLT_MAX, FLT_TRUE_MIN, FLT_MIN, 1.0F, -1.0F,    -87.0F};
    uint64_t bits = test_random(seed);
    float ordinary = 100 * test_random_float(seed);

    switch (round % 4) {
    case 0:
        return ordinary;
    case 1:
        return half_float_from_bits((uint32_t)bits);
    case 2:
        return bits >> 63 ? ordinary : specials[bits % ARRAY_LENGTH(specials)];
    default:
        return specials[bits % 2];
    }
}

/* Few digits and many exponents, so that some lie halfway between two units of a fixed sum. */
static float draw_weight(uint64_t *seed)
{
    return ldexpf((float)(test_random(seed) % 4096), -(int)(test_random(seed) % 56));
}

/* Whole numbers of quarters, so that some are ties. */
static float draw_quarters(int lowest, int highest, uint64_t *seed)
{
    uint64_t quarters = test_random(seed) % (uint64_t)(4 * (highest - lowest) + 1);
    return (float)lowest + (float)quarters / 4;
}

static struct probe_inputs draw_inputs(size_t round, uint64_t *seed)
{
    struct probe_inputs in = {.word = (uint32_t)test_random(seed),
                              .count = round % (PROBE_WIDTH + 1)};
    for (size_t i = 0; i < PROBE_WIDTH; i++) {
        in.a[i] = draw_float(round, seed);
        in.b[i] = draw_float(round, seed);
        in.c[i] = draw_float(round, seed);
        in.weights[i] = draw_weight(seed);
        in.exponents[i] = draw_quarters(0, 127, seed);
        for (size_t v = 0; v < ARRAY_LENGTH(in.levels); v++) {
            in.levels[v][i] =
                round % 2 ? draw_quarters(-20, 280, seed) : draw_quarters(-99999, 99999, seed);
        }
        in.integers[i] = (int32_t)test_random(seed);
        in.halves[i] = (uint16_t)(round * PROBE_WIDTH + i);
    }
    return in;
}

static void compare(enum isa isa, const struct probe_output *found,
                    const struct probe_output *expected)
{
    for (size_t i = 0; i < PROBE_WIDTH; i++) {
        bool are_nan =
            found->is_arithmetic && isnan(found->floats[i]) && isnan(expected->floats[i]);
        if (!are_nan && found->words[i] != expected->words[i]) {
            fail_msg("%s on %s: element %zu is %08x, not %08x", found->operation, isa_name(isa), i,
                     found->words[i], expected->words[i]);
        }
    }
}

static void every_operation_gives_the_portable_bits(void **state)
{
    (void)state;
    uint64_t seed = 1;

    for (size_t round = 0; round < ROUNDS; round++) {
        struct probe_inputs in = draw_inputs(round, &seed);
        struct probe_outputs expected = {0};
        probe_portable(&in, &expected);

        for (enum isa isa = isa_next(ISA_PORTABLE); isa < ISA_COUNT; isa = isa_next(isa)) {
            struct probe_outputs found = {0};
            probes[isa](&in, &found);
            for (size_t i = 0; i < expected.count; i++) {
                compare(isa, &found.at[i], &expected.at[i]);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_gives_the_portable_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
