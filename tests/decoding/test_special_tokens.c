/* Special tokens in stop strings and in the text, and the tokens that a model suppresses. */
#include <stdio.h>

#include "base/memory.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

enum {
    SIZE = 5,
    EOS = 4,
    SETTINGS_BYTES = 256,
};

static const char *const pieces[SIZE] = {"go", "one.", "", " two", ""};
static const char *const special_texts[SIZE] = {[2] = "<sep>", [EOS] = "<end>"};
static const token_id start[] = {0};

/* The likeliest path counts upwards, to EOS and round again. */
static const double bigrams[SIZE][SIZE] = {
    {0.01, 0.90, 0.02, 0.06, 0.01}, {0.01, 0.02, 0.90, 0.06, 0.01}, {0.01, 0.06, 0.02, 0.90, 0.01},
    {0.01, 0.06, 0.02, 0.01, 0.90}, {0.90, 0.06, 0.02, 0.01, 0.01},
};

static const char *const searches[] = {
    "'temperature': 0",
    "'temperature': 0, 'draft_ngram': 2",
    "'num_beams': 2",
    "'num_beams': 2, 'num_beam_groups': 2, 'diversity_penalty': 0.1",
};

static int set_up(void **state)
{
    struct fake_host fake = {.pieces = pieces, .special_texts = special_texts, .piece_count = SIZE};
    fake.models[LANE_TARGET] = (struct fake_model){
        .shape = {.vocabulary_size = SIZE, .context_length = 7},
        .logits = fake_model_bigram,
        .context = bigrams,
    };

    *state = fake_host_create(&fake, EOS);
    return 0;
}

static void require_with(struct fake_host *fake, const char *search, const char *others,
                         const char *text, size_t count)
{
    char settings[SETTINGS_BYTES];
    snprintf(settings, sizeof settings, "{%s, %s}", search, others);

    struct fake_run run;
    fake_run(&run, fake, settings, start, 1, 0);
    test_require(run.state == DECODER_FINISHED, &run.error);
    assert_string_equal(run.output.text, text);
    assert_int_equal(run.output.count, count);
    fake_run_free(&run);
}

static void require_greedy(struct fake_host *fake, const char *settings, const char *text,
                           size_t count)
{
    require_with(fake, "'temperature': 0", settings, text, count);
}

static void test_a_stop_string_may_spell_special_tokens(void **state)
{
    require_greedy(*state, "'stop': '<sep>'", "one.", 2);
    require_greedy(*state, "'stop': '.<sep>'", "one", 2);
    require_greedy(*state, "'stop': '<sep> t'", "one.", 3);
    require_greedy(*state, "'stop': 'e.<sep> two<end>'", "on", 4);
    require_greedy(*state, "'stop': '<end>', 'ignore_eos': true", "one. two", 4);
    require_greedy(*state, "'stop': ['<sep>', 'ne.<sep>']", "o", 2);
    require_greedy(*state, "'stop': '<sep>', 'min_tokens': 2", "one. two", 4);
}

static void test_part_of_a_special_token_stops_nothing(void **state)
{
    require_greedy(*state, "'stop': ['sep', '.<', '> two', 'go<sep>']", "one. two", 4);
}

static void test_a_stop_string_may_span_a_skipped_token(void **state)
{
    require_greedy(*state, "'stop': '. t'", "one", 3);
}

static void test_special_tokens_may_stay_in_the_text(void **state)
{
    for (size_t i = 0; i < ARRAY_LENGTH(searches); i++) {
        require_with(*state, searches[i], "'skip_special_tokens': false", "one.<sep> two", 4);
    }
    require_greedy(*state, "'skip_special_tokens': false, 'ignore_eos': true",
                   "one.<sep> two<end>goone.", 6);
    require_greedy(*state, "'skip_special_tokens': false, 'stop': '<sep> t'", "one.", 3);
    require_greedy(*state, "'skip_special_tokens': false, 'stop': '<sep> two<end>'", "one.", 4);
}

static void test_suppressed_tokens(void **state)
{
    struct fake_host *fake = *state;
    token_id second = 2;
    fake->vocabulary.suppressed_ids = (struct token_list){.ids = &second, .count = 1};

    for (size_t i = 0; i < ARRAY_LENGTH(searches); i++) {
        require_with(fake, searches[i], "'max_tokens': 3", "one. two", 3);
    }
}

static void test_tokens_that_are_suppressed_at_first(void **state)
{
    struct fake_host *fake = *state;
    token_id ids[] = {1, EOS};
    fake->vocabulary.first_suppressed_ids = (struct token_list){.ids = ids, .count = 2};

    for (size_t i = 0; i < ARRAY_LENGTH(searches); i++) {
        require_with(fake, searches[i], "'max_tokens': 2", " two", 2);
    }
    require_greedy(fake, "'choice': ['one.', 'goone.']", "goone.", 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_a_stop_string_may_spell_special_tokens, set_up,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_part_of_a_special_token_stops_nothing, set_up,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_a_stop_string_may_span_a_skipped_token, set_up,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_special_tokens_may_stay_in_the_text, set_up,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_suppressed_tokens, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_tokens_that_are_suppressed_at_first, set_up,
                                        fake_host_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
