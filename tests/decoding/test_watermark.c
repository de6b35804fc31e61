#include <math.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/siphash.h"
#include "decoding/watermark/detector.h"
#include "decoding/watermark/key.h"
#include "tests/decoding/chi_square.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

/* The bytes 0 to 15. */
static const struct hash key = {.low = 0x0706050403020100, .high = 0x0f0e0d0c0b0a0908};
#define MARKED "'watermark': 'wm-726fdb47dd0e0e31'"

static char folder[] = "/tmp/sheaf-watermark-XXXXXX";

static int save_key(void **state)
{
    (void)state;
    struct error error;
    assert_non_null(mkdtemp(folder));
    setenv("SHEAF_WATERMARK_KEYS", folder, 1);
    char *path = watermark_key_save(key, &error);
    test_require(path != NULL, &error);
    free(path);
    return 0;
}

static int remove_key(void **state)
{
    (void)state;
    struct error error;
    return file_remove_tree(folder, &error) ? 0 : 1;
}

/* The values are OpenSSL's. */
static void test_siphash(void **state)
{
    (void)state;
    uint64_t words[5];
    for (size_t i = 0; i < sizeof words; i++) {
        ((unsigned char *)words)[i] = (unsigned char)i;
    }
    assert_int_equal(siphash(key, words, 0), 0x726fdb47dd0e0e31);
    assert_int_equal(siphash(key, words, 5), 0x0e3ea96b5304a7d0);
}

/* ln(1 - (1 - Q(tokens, score))^256), from mpmath's incomplete gamma function Q. */
static void test_p_values(void **state)
{
    (void)state;
    assert_true(fabs(watermark_log_p(9, 1) + 3.470516684382) < 1e-8);
    assert_true(fabs(watermark_log_p(30, 20) + 0.003482459181) < 1e-8);
    assert_true(fabs(watermark_log_p(140, 100) + 3.209039291477) < 1e-8);
    assert_true(fabs(watermark_log_p(200, 100) + 28.38171950065) < 1e-8);
    assert_true(fabs(watermark_log_p(900, 200) + 398.4624510126) < 1e-8);
    assert_true(fabs(watermark_log_p(10400, 10000) + 4.614801936876) < 1e-8);
    assert_true(watermark_detect(key, (token_id[]){1, 2, 3, 4}, 4).log_p == 0);
}

/* Counting its repeats as evidence would crowd the p-values of this text at 0. */
static void test_p_values_of_a_looping_text_are_uniform_over_keys(void **state)
{
    (void)state;
    token_id ids[60];
    for (size_t i = 0; i < ARRAY_LENGTH(ids); i++) {
        ids[i] = (token_id)(i % 5 * 37);
    }

    size_t counts[5] = {0};
    for (uint64_t number = 0; number < 500; number++) {
        struct watermark_evidence evidence =
            watermark_detect((struct hash){.low = number}, ids, ARRAY_LENGTH(ids));
        assert_int_equal(evidence.scored_tokens, 5);
        counts[(size_t)fmin(5 * exp(evidence.log_p), 4)]++;
    }
    assert_true(chi_square_fits(counts, (double[]){0.2, 0.2, 0.2, 0.2, 0.2}, 5));
}

static struct fake_host host_of(const float *logits, size_t size)
{
    return (struct fake_host){
        .models[LANE_TARGET] = {.shape = {.vocabulary_size = size, .context_length = 5000},
                                .context = logits},
    };
}

static double log_p_of(struct fake_host *fake, const char *settings_json, struct hash tested)
{
    struct fake_run run;
    fake_run(&run, fake, settings_json, (token_id[]){0}, 1, 0);
    test_require(run.state == DECODER_FINISHED, &run.error);
    double log_p = watermark_detect(tested, run.output.ids, run.output.count).log_p;
    fake_run_free(&run);
    return log_p;
}

static void test_only_its_key_finds_the_mark(void **state)
{
    (void)state;
    const float logits[100] = {0};
    struct fake_host fake = host_of(logits, ARRAY_LENGTH(logits));
    fake_host_start(&fake);

    assert_true(log_p_of(&fake, "{" MARKED "}", key) < -200);
    assert_true(log_p_of(&fake, "{" MARKED "}", (struct hash){0}) > -7);
    assert_true(log_p_of(&fake, "{}", key) > -7);
    fake_host_finish(&fake);
}

/* With 16 contexts, noise that was used again would put the text in a loop. */
static void test_a_long_text_keeps_its_distribution(void **state)
{
    (void)state;
    const float logits[] = {logf(0.7F), logf(0.3F)};
    struct fake_host fake = host_of(logits, 2);
    fake_host_start(&fake);

    struct fake_run run;
    fake_run(&run, &fake, "{'max_tokens': 2000, " MARKED "}", (token_id[]){0}, 1, 0);
    size_t pairs[4] = {0};
    for (size_t i = 0; i < 2000; i += 2) {
        pairs[2 * run.output.ids[i] + run.output.ids[i + 1]]++;
    }
    assert_true(chi_square_fits(pairs, (double[]){0.49, 0.21, 0.21, 0.09}, 4));

    fake_run_free(&run);
    fake_host_finish(&fake);
}

/* Four certain tokens, and then one of three. */
static void certain_opening(const struct fake_model *model, const token_id *tokens, size_t count,
                            float *out)
{
    (void)model;
    (void)tokens;
    out[0] = logf(0.5F);
    out[1] = count < 5 ? -INFINITY : logf(0.3F);
    out[2] = count < 5 ? -INFINITY : logf(0.2F);
}

static void test_samples_that_begin_alike_part(void **state)
{
    (void)state;
    struct fake_host fake = host_of(NULL, 3);
    fake.models[LANE_TARGET].logits = certain_opening;
    fake_host_start(&fake);

    size_t counts[3] = {0};
    for (uint32_t sample = 0; sample < 64; sample++) {
        struct fake_run run;
        fake_run(&run, &fake, "{'max_tokens': 5, " MARKED "}", (token_id[]){0}, 1, sample);
        counts[run.output.ids[4]]++;
        fake_run_free(&run);
    }
    assert_true(chi_square_fits(counts, (double[]){0.5, 0.3, 0.2}, 3));
    fake_host_finish(&fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_siphash),
        cmocka_unit_test(test_p_values),
        cmocka_unit_test(test_p_values_of_a_looping_text_are_uniform_over_keys),
        cmocka_unit_test(test_only_its_key_finds_the_mark),
        cmocka_unit_test(test_a_long_text_keeps_its_distribution),
        cmocka_unit_test(test_samples_that_begin_alike_part),
    };
    return cmocka_run_group_tests(tests, save_key, remove_key);
}
