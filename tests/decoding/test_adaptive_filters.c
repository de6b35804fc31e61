/* Top-n-sigma, top-H, p-less and XTC. The worked values of all but top-H are llama.cpp's. */
#include <math.h>

#include "tests/decoding/chi_square.h"
#include "tests/decoding/distributions.h"
#include "tests/decoding/rig.h"
#include "tests/support/test.h"

static const double rising[] = {0.1, 0.2, 0.3, 0.4};
static const double falling[] = {0.4, 0.3, 0.2, 0.1};
static const double flat[] = {0.2, 0.2, 0.2, 0.2, 0.2};

static void test_top_n_sigma(void **state)
{
    (void)state;
    distribution_require("{'top_n_sigma': 1}", rising, (double[]){0, 0, 3.0 / 7, 4.0 / 7}, 4);
    distribution_require("{'top_n_sigma': 3}", rising, rising, 4);
    distribution_require("{'top_n_sigma': 1}", flat, flat, 5);

    /* The deviation of ln (0.1, 0.2, 0.3, 0.4) is 0.5206, and ln 2 is 1.331 times that. */
    const double masked[] = {0.1, 0, 0.2, 0.3, 0.4};
    distribution_require("{'top_n_sigma': 1.32}", masked, (double[]){0, 0, 0, 3.0 / 7, 4.0 / 7}, 5);
    distribution_require("{'top_n_sigma': 1.34}", masked,
                         (double[]){0, 0, 2.0 / 9, 3.0 / 9, 4.0 / 9}, 5);
}

static void test_p_less(void **state)
{
    (void)state;
    distribution_require("{'p_less': true}", (double[]){0.1, 0.15, 0.2, 0.25, 0.3},
                         (double[]){0, 0, 0, 5.0 / 11, 6.0 / 11}, 5);
    distribution_require("{'p_less': true}", flat, flat, 5);
}

static void test_top_h(void **state)
{
    (void)state;

    /* The running shares of the entropy are 0.286, 0.569, 0.820 and 1. */
    distribution_require("{'top_h': 0.1}", falling, (double[]){1, 0, 0, 0}, 4);
    distribution_require("{'top_h': 0.56}", falling, (double[]){1, 0, 0, 0}, 4);
    distribution_require("{'top_h': 0.57}", falling, (double[]){4.0 / 7, 3.0 / 7, 0, 0}, 4);
    distribution_require("{'top_h': 1}", falling, falling, 4);
}

static size_t count_zipf_survivors(const char *settings_json)
{
    enum {
        SIZE = 1000
    };
    float logits[SIZE];
    for (size_t i = 0; i < SIZE; i++) {
        logits[i * 7 % SIZE] = -logf((float)(i + 1));
    }

    struct rig rig = {.vocabulary_size = SIZE, .isa = isa_best()};
    rig_open(&rig, settings_json);
    rig_apply(&rig, logits);
    size_t count = rig_survivor_count(&rig);
    rig_close(&rig);
    return count;
}

/* The counts are those that transformers' TopHLogitsWarper leaves of the same logits. */
static void test_top_h_ranks_a_hundred(void **state)
{
    (void)state;
    assert_int_equal(count_zipf_survivors("{'top_h': 0.4}"), 10);
    assert_int_equal(count_zipf_survivors("{'top_h': 0.7}"), 36);
    assert_int_equal(count_zipf_survivors("{'top_h': 0.99}"), 96);
}

static void test_xtc(void **state)
{
    (void)state;
    distribution_require("{'xtc_probability': 1, 'xtc_threshold': 0.09}", falling,
                         (double[]){0, 0, 0, 1}, 4);
    distribution_require("{'xtc_probability': 1, 'xtc_threshold': 0.19}", falling,
                         (double[]){0, 0, 2.0 / 3, 1.0 / 3}, 4);
    distribution_require("{'xtc_probability': 1, 'xtc_threshold': 0.29}", rising,
                         (double[]){1.0 / 6, 2.0 / 6, 3.0 / 6, 0}, 4);
    distribution_require("{'xtc_probability': 1, 'xtc_threshold': 0.39}", falling, falling, 4);
    distribution_require("{'xtc_probability': 1}", flat, (double[]){0, 0, 0, 0, 1}, 5);
}

static void test_xtc_acts_at_its_share_of_positions(void **state)
{
    (void)state;
    const float logits[] = {logf(0.6F), logf(0.4F)};
    struct fake_host fake = {
        .models[LANE_TARGET] = {.shape = {.vocabulary_size = 2, .context_length = 5000},
                                .context = logits},
    };
    fake_host_start(&fake);

    struct fake_run run;
    fake_run(&run, &fake, "{'xtc_probability': 0.25, 'max_tokens': 4000}", (token_id[]){0}, 1, 0);
    size_t counts[2] = {0};
    for (size_t i = 0; i < run.output.count; i++) {
        counts[run.output.ids[i]]++;
    }
    assert_int_equal(run.output.count, 4000);
    assert_true(chi_square_fits(counts, (double[]){0.75 * 0.6, 0.25 + 0.75 * 0.4}, 2));

    fake_run_free(&run);
    fake_host_finish(&fake);
}

static bool is_deterministic(const char *settings_json)
{
    struct settings settings;
    fake_settings(&settings, settings_json);
    bool result = settings_are_deterministic(&settings);
    settings_free(&settings);
    return result;
}

static void test_xtc_before_a_greedy_cut_is_random(void **state)
{
    (void)state;
    assert_true(is_deterministic("{'xtc_probability': 0.5, 'temperature': 0}"));
    assert_false(is_deterministic("{'xtc_probability': 0.5, 'temperature': 0, "
                                  "'order': ['xtc_probability', 'temperature']}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_top_n_sigma),
        cmocka_unit_test(test_p_less),
        cmocka_unit_test(test_top_h),
        cmocka_unit_test(test_top_h_ranks_a_hundred),
        cmocka_unit_test(test_xtc),
        cmocka_unit_test(test_xtc_acts_at_its_share_of_positions),
        cmocka_unit_test(test_xtc_before_a_greedy_cut_is_random),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
