#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

enum {
    A,
    B,
    C,
    D,
    BARE_A,
    BARE_B,
    BARE_C,
    BARE_D,
    NEWLINE,
    EOS,
    SIZE,
    CONTEXT = 64,
    TRIALS = 300,
};

static const char *const pieces[SIZE] = {" a", " b", " c", " d", "a", "b", "c", "d", "\n", ""};

/* `context` is the path that the model wants to take after a prompt of one token, ending in EOS. */
static void follow_path(const struct fake_model *model, const token_id *tokens, size_t count,
                        float *out)
{
    (void)tokens;
    const token_id *path = model->context;
    for (size_t i = 1; i < count && *path != EOS; i++) {
        path++;
    }
    for (token_id id = 0; id < SIZE; id++) {
        out[id] = id == *path ? 10 : 0;
    }
}

/* `context` is a seed. */
static void random_logits(const struct fake_model *model, const token_id *tokens, size_t count,
                          float *out)
{
    uint64_t random = *(const uint64_t *)model->context;
    for (size_t i = 0; i < count; i++) {
        random = test_random(&random) + (uint64_t)tokens[i];
    }
    for (size_t id = 0; id < SIZE; id++) {
        out[id] = 8 * test_random_float(&random);
    }
}

static int set_up(void **state)
{
    struct fake_host fake = {.pieces = pieces, .piece_count = ARRAY_LENGTH(pieces)};
    fake.models[LANE_TARGET] = (struct fake_model){
        .shape = {.vocabulary_size = SIZE, .context_length = CONTEXT},
        .logits = follow_path,
    };

    *state = fake_host_create(&fake, EOS);
    return 0;
}

static void run_path(struct fake_run *run, struct fake_host *fake, token_id prompt,
                     const token_id *path, const char *settings)
{
    char *json = memory_format("{'num_beams': 3, 'length_penalty': 0, %s}", settings);
    fake->models[LANE_TARGET].context = path;
    fake_run(run, fake, json, &prompt, 1, 0);
    free(json);
}

static void require_text(struct fake_host *fake, token_id prompt, const token_id *path,
                         const char *settings, const char *text)
{
    struct fake_run run;
    run_path(&run, fake, prompt, path, settings);
    test_require(run.state == DECODER_FINISHED, &run.error);
    assert_string_equal(run.output.text, text);
    fake_run_free(&run);
}

static void require_failure(struct fake_host *fake, const char *settings, const char *message)
{
    struct fake_run run;
    run_path(&run, fake, A, (const token_id[]){EOS}, settings);
    assert_int_equal(run.state, DECODER_FAILED);
    assert_int_equal(run.error.code, ERROR_NO_CANDIDATES);
    test_require_contains(run.error.message, message);
    fake_run_free(&run);
}

static void the_prompt_meets_no_phrase(void **state)
{
    const token_id ends[] = {EOS};
    require_text(*state, A, ends, "'max_tokens': 8, 'force_words': 'a'", " a");
    require_text(*state, A, (const token_id[]){B, EOS}, "'max_tokens': 2, 'force_words': 'a b'",
                 " a b");
}

static void a_false_start_hides_no_match(void **state)
{
    require_text(*state, D, (const token_id[]){A, A, B, EOS},
                 "'max_tokens': 8, 'force_words': 'a b'", " a a b");
    require_text(*state, D, (const token_id[]){A, B, A, B, A, C, EOS},
                 "'max_tokens': 12, 'force_words': 'a b a c'", " a b a b a c");
}

static void any_alternative_will_do(void **state)
{
    require_text(*state, D, (const token_id[]){C, D, EOS},
                 "'max_tokens': 8, 'force_words': [['a', 'c d']]", " c d");
}

static void a_phrase_begins_a_word(void **state)
{
    const token_id bare[] = {BARE_B, EOS};
    require_text(*state, NEWLINE, bare, "'max_tokens': 1, 'force_words': 'b'", "b");
    require_text(*state, A, bare, "'max_tokens': 1, 'force_words': 'b'", " b");
    require_text(*state, NEWLINE, bare, "'max_tokens': 1, 'force_words': ' b'", " b");
}

static void a_phrase_ends_a_word(void **state)
{
    require_text(*state, D, (const token_id[]){A, BARE_B, EOS},
                 "'max_tokens': 2, 'force_words': 'a', 'logit_bias': [[8, 1]]", " a\n");
}

static void impossible_phrases_fail_the_item(void **state)
{
    require_failure(*state, "'max_tokens': 2, 'force_words': ['a b', 'c']",
                    "force_words needs 3 tokens, but max_tokens and the context allow 2");
    require_failure(*state, "'max_tokens': 6, 'force_words': 'a', 'bad_words': 'a'",
                    "no beam could hold all of force_words");
    require_failure(*state, "'max_tokens': 6, 'force_words': 'a b', 'stop': 'b'",
                    "no beam could hold all of force_words");
}

/* Writes one to three words, and returns how many. */
static size_t random_phrase(uint64_t *random, char out[6])
{
    size_t words = 1 + test_random(random) % 3;
    for (size_t i = 0; i < words; i++) {
        out[2 * i] = (char)('a' + test_random(random) % 4);
        out[2 * i + 1] = i + 1 < words ? ' ' : '\0';
    }
    return words;
}

static bool holds_words(const char *text, const char *phrase)
{
    for (const char *at = strstr(text, phrase); at != NULL; at = strstr(at + 1, phrase)) {
        if ((at == text || !isalpha(at[-1])) && !isalpha(at[strlen(phrase)])) {
            return true;
        }
    }
    return false;
}

static void every_result_holds_its_phrases(void **state)
{
    struct fake_host *fake = *state;
    static uint64_t seed;
    fake->models[LANE_TARGET].logits = random_logits;
    fake->models[LANE_TARGET].context = &seed;

    for (uint64_t random = 1; seed < TRIALS; seed++) {
        char phrases[3][6];
        size_t max_tokens = test_random(&random) % 6;
        max_tokens += random_phrase(&random, phrases[0]);
        max_tokens += random_phrase(&random, phrases[1]);
        random_phrase(&random, phrases[2]);

        size_t width = 2 + test_random(&random) % 5;
        char *json = memory_format("{'num_beams': %zu, 'n': %zu, 'max_tokens': %zu, 'stop': %s,"
                                   " 'force_words': ['%s', ['%s', '%s']]}",
                                   width, width, max_tokens, seed % 2 == 0 ? "'\\n'" : "[]",
                                   phrases[0], phrases[1], phrases[2]);
        struct fake_run run;
        fake_run(&run, fake, json, (const token_id[]){A, B}, 2, 0);
        test_require(run.state == DECODER_FINISHED, &run.error);

        for (size_t rank = 0; rank < decoder_output_count(run.decoder); rank++) {
            const char *text = decoder_output_at(run.decoder, rank).text;
            assert_true(holds_words(text, phrases[0]));
            assert_true(holds_words(text, phrases[1]) || holds_words(text, phrases[2]));
        }
        fake_run_free(&run);
        free(json);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_prompt_meets_no_phrase, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(a_false_start_hides_no_match, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(any_alternative_will_do, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(a_phrase_begins_a_word, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(a_phrase_ends_a_word, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(impossible_phrases_fail_the_item, set_up,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(every_result_holds_its_phrases, set_up, fake_host_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
