/* Power sampling, against the distribution of every text of a tiny model. */
#include <math.h>

#include "tests/decoding/chi_square.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

enum {
    SIZE = 3,
    EOS = 2,
    LENGTH = 3,
    TEXTS = SIZE * SIZE * SIZE, /* a text is a number in base SIZE, padded with EOS */
    DRAWS = 1500,
};

/* Row EOS follows the prompt. */
static const double bigrams[SIZE][SIZE] = {{0.35, 0.35, 0.3}, {0.1, 0.8, 0.1}, {0.5, 0.3, 0.2}};
static const token_id prompt[] = {EOS};

static int setup(void **state)
{
    static const char *const pieces[] = {"a", "b"};
    const struct fake_host description = {
        .models[LANE_TARGET] = {.shape = {.vocabulary_size = SIZE, .context_length = 64},
                                .logits = fake_model_bigram,
                                .context = bigrams},
        .pieces = pieces,
        .piece_count = 2,
    };
    *state = fake_host_create(&description, EOS);
    return 0;
}

static double probability_of(size_t text, bool allows_ab)
{
    double probability = 1;
    size_t last = EOS;
    for (size_t i = 0; i < LENGTH; i++, text /= SIZE) {
        size_t id = text % SIZE;
        bool has_ended = i > 0 && last == EOS;
        probability *= has_ended ? id == EOS : bigrams[last][id];
        probability *= allows_ab || last != 0 || id != 1;
        last = id;
    }
    return probability;
}

static size_t number_of(const struct decoder_output *output)
{
    size_t text = 0;
    for (size_t i = LENGTH; i > 0; i--) {
        text = text * SIZE + (i <= output->count ? (size_t)output->ids[i - 1] : EOS);
    }
    return text;
}

static bool fits_power(struct fake_host *fake, const char *settings_json, double alpha,
                       bool allows_ab)
{
    double expected[TEXTS];
    double total = 0;
    for (size_t text = 0; text < TEXTS; text++) {
        expected[text] = pow(probability_of(text, allows_ab), alpha);
        total += expected[text];
    }
    for (size_t text = 0; text < TEXTS; text++) {
        expected[text] /= total;
    }

    size_t counts[TEXTS] = {0};
    for (uint32_t sample = 0; sample < DRAWS; sample++) {
        struct fake_run run;
        fake_run(&run, fake, settings_json, prompt, 1, sample);
        test_require(run.state == DECODER_FINISHED, &run.error);

        size_t text = number_of(&run.output);
        assert_true(fabs(run.output.logprob - log(probability_of(text, true))) < 1e-5);
        counts[text]++;
        fake_run_free(&run);
    }
    return chi_square_fits(counts, expected, TEXTS);
}

static void test_whole_texts_follow_the_power(void **state)
{
    assert_true(
        fits_power(*state, "{'max_tokens': 3, 'power_alpha': 2, 'power_steps': 40}", 2, true));
    assert_false(fits_power(*state, "{'max_tokens': 3, 'temperature': 0.5}", 2, true));
}

static void test_blocks_keep_the_target(void **state)
{
    const char *settings =
        "{'max_tokens': 3, 'power_alpha': 2, 'power_steps': 40, 'power_block': 1, 'logprobs': 2}";
    assert_true(fits_power(*state, settings, 2, true));
}

static void test_a_ban_conditions_the_whole_text(void **state)
{
    struct fake_host *fake = *state;
    fake->pieces = (const char *const[]){"a", "b", "", " "};
    fake->piece_count = 4;

    const char *settings =
        "{'max_tokens': 3, 'bad_words': 'ab', 'power_alpha': 1, 'power_steps': 40}";
    assert_true(fits_power(fake, settings, 1, false));
    assert_false(fits_power(fake, "{'max_tokens': 3, 'bad_words': 'ab'}", 1, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_whole_texts_follow_the_power, setup,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_blocks_keep_the_target, setup, fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_a_ban_conditions_the_whole_text, setup,
                                        fake_host_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
