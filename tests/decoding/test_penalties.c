/* The rules that act on particular tokens: biases, penalties and bans. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "tests/decoding/chi_square.h"
#include "tests/decoding/distributions.h"
#include "tests/decoding/rig.h"
#include "tests/support/test.h"

enum {
    SIZE = 6,
    SETTINGS_BYTES = 256,
};

static const char *const pieces[SIZE] = {"a", "b", " a", " b", "c", " "};
static const double three[] = {0.6, 0.3, 0.1};

/* The prompt is token 0, and the scores are log-probabilities. */
static void test_distributions_of_the_first_token(void **state)
{
    (void)state;
    const double without_first[] = {0, 0.75, 0.25};

    distribution_require("{'repetition_penalty': 2}", three,
                         (double[]){9.0 / 19, 7.5 / 19, 2.5 / 19}, 3);
    distribution_require("{'logit_bias': {'2': 1.791759469}}", three, (double[]){0.4, 0.2, 0.4}, 3);
    distribution_require("{'no_repeat_ngram_size': 1}", three, without_first, 3);
    distribution_require("{'min_tokens': 1, 'stop_token_ids': 0}", three, without_first, 3);
    distribution_require("{'frequency_penalty': 2, 'presence_penalty': 2}", three, three, 3);
}

/* Each use of a token halves its weight, and the first use halves it again. */
static void test_distribution_of_three_tokens_under_count_penalties(void **state)
{
    (void)state;
    const char *settings =
        "{'max_tokens': 3, 'frequency_penalty': 0.693147, 'presence_penalty': 0.693147}";
    struct fake_host fake = {
        .models[LANE_TARGET] = {.shape = {.vocabulary_size = 2, .context_length = 8},
                                .context = (const float[]){0, 0}},
    };
    fake_host_start(&fake);

    size_t counts[8] = {0};
    for (uint32_t sample = 0; sample < 4000; sample++) {
        struct fake_run run;
        fake_run(&run, &fake, settings, (token_id[]){0}, 1, sample);
        counts[4 * run.output.ids[0] + 2 * run.output.ids[1] + run.output.ids[2]]++;
        fake_run_free(&run);
    }

    const double distribution[] = {0.1 / 9, 0.8 / 9, 0.2, 0.2, 0.2, 0.2, 0.8 / 9, 0.1 / 9};
    assert_true(chi_square_fits(counts, distribution, 8));
    fake_host_finish(&fake);
}

/* The definitions, a token at a time. */
static float expected_score(const struct rig *rig, size_t n, token_id id, float score)
{
    const struct token_list *history = &rig->sequence.history;

    for (size_t start = 0; start + n <= history->count; start++) {
        const token_id *suffix = history->ids + history->count - (n - 1);
        if (history->ids[start + n - 1] == id &&
            memcmp(history->ids + start, suffix, (n - 1) * sizeof id) == 0) {
            return -INFINITY;
        }
    }

    score += id == 3 ? 0.75F : 0;
    if (token_list_contains(history, id)) {
        score = score > 0 ? score / 1.5F : score * 1.5F;
    }

    float uses = 0;
    for (size_t i = rig->prompt_count; i < history->count; i++) {
        uses += history->ids[i] == id ? 1 : 0;
    }
    return score - (0.25F * uses) + (uses > 0 ? 0.5F : 0);
}

/* The history also holds ids that the scores lack, as a draft model's may. */
static void test_random_histories(void **state)
{
    (void)state;
    uint64_t random = 6;
    for (int trial = 0; trial < 40; trial++) {
        size_t n = 1 + (size_t)trial % 5;
        char settings[SETTINGS_BYTES];
        snprintf(
            settings, sizeof settings,
            "{'logit_bias': {'3': 0.75, '900': 1}, 'repetition_penalty': 1.5, "
            "'frequency_penalty': 0.25, 'presence_penalty': -0.5, 'no_repeat_ngram_size': %zu}",
            n);
        struct rig rig = {
            .vocabulary_size = SIZE, .prompt = (token_id[]){1, 900, 1}, .prompt_count = 3};
        rig_open(&rig, settings);

        for (int step = 0; step < 100; step++) {
            float scores[SIZE];
            for (size_t i = 0; i < SIZE; i++) {
                scores[i] = roundf(4 * test_random_float(&random));
            }

            rig_apply(&rig, scores);
            for (token_id id = 0; id < SIZE; id++) {
                assert_true(rig.set.scores[id] == expected_score(&rig, n, id, scores[id]));
            }
            rig_take(&rig, (token_id)(test_random(&random) % (SIZE - 1)));
        }
        rig_close(&rig);
    }
}

/* `expected` has a character for each token: x where it is banned. */
static void require_bans(struct rig *rig, const char *expected)
{
    char found[SIZE + 1] = {0};
    rig_apply(rig, (const float[SIZE]){0});
    for (size_t i = 0; i < SIZE; i++) {
        found[i] = isinf(rig->set.scores[i]) ? 'x' : '.';
    }
    assert_string_equal(found, expected);
}

static void test_bad_words(void **state)
{
    (void)state;
    struct rig rig = {.vocabulary_size = SIZE, .fake = {.pieces = pieces, .piece_count = SIZE}};
    rig_open(&rig, "{'bad_words': ['ac', ' b', 'ccca', ' ']}");

    require_bans(&rig, ".x.xxx"); /* the prompt is "a" */
    rig_take(&rig, 2);
    require_bans(&rig, ".x.xxx");
    for (int i = 0; i < 3; i++) {
        rig_take(&rig, 4);
        require_bans(&rig, i < 2 ? ".x.x.x" : "xx.x.x");
    }
    rig_close(&rig);
}

/* Greedy decoding of a model that cycles through a, b and c, but would rather end. */
static void require_ending(const char *settings, const char *text, size_t count)
{
    const double follows[4][4] = {
        {0, 0.3, 0.1, 0.6}, {0.1, 0, 0.3, 0.6}, {0.3, 0.1, 0, 0.6}, {0.3, 0.1, 0, 0.6}};
    struct fake_host fake = {
        .models[LANE_TARGET] = {.shape = {.vocabulary_size = 4, .context_length = 32},
                                .logits = fake_model_bigram,
                                .context = follows},
        .vocabulary.eos_ids = {.ids = (token_id[]){3}, .count = 1},
        .pieces = (const char *const[]){"a", "b", "c"},
        .piece_count = 3,
    };
    fake_host_start(&fake);

    struct fake_run run;
    fake_run(&run, &fake, settings, (token_id[]){2}, 1, 0);
    test_require(run.state == DECODER_FINISHED, &run.error);
    assert_string_equal(run.output.text, text);
    assert_int_equal(run.output.count, count);
    assert_int_equal(run.output.finish_reason, FINISH_STOP);
    fake_run_free(&run);
    fake_host_finish(&fake);
}

static void test_min_tokens(void **state)
{
    (void)state;
    require_ending("{'temperature': 0}", "", 1);
    require_ending("{'temperature': 0, 'min_tokens': 4}", "abca", 5);
    require_ending("{'temperature': 0, 'min_tokens': 3, 'stop_token_ids': 1}", "aca", 4);

    /* The token after the minimum is the first that may complete a stop string. */
    require_ending("{'temperature': 0, 'min_tokens': 1, 'stop': 'ab', 'logit_bias': {'3': -9}}", "",
                   2);
    require_ending("{'temperature': 0, 'min_tokens': 2, 'stop': 'ab', 'logit_bias': {'3': -9}}",
                   "abc", 5);
}

static void require_failure(const char *settings, enum error_code code, const char *message)
{
    struct fake_host fake = {
        .models[LANE_TARGET] = {.shape = {.vocabulary_size = 2, .context_length = 8},
                                .context = (const float[]){1, 2}},
    };
    fake_host_start(&fake);

    struct fake_run run;
    fake_run(&run, &fake, settings, (token_id[]){0}, 1, 0);
    assert_int_equal(run.state, DECODER_FAILED);
    assert_int_equal(run.error.code, code);
    test_require_contains(run.error.message, message);
    fake_run_free(&run);
    fake_host_finish(&fake);
}

static void test_failures_name_the_rule(void **state)
{
    (void)state;
    require_failure("{'no_repeat_ngram_size': 1}", ERROR_NO_CANDIDATES,
                    "token 2: no_repeat_ngram_size left no token");
    require_failure("{'repetition_penalty': 1e-300}", ERROR_BAD_LOGITS,
                    "repetition_penalty made a score infinite");
    require_failure("{'logit_bias': {'2': 1, '0': 1}}", ERROR_BAD_SETTING,
                    "logit_bias has 2, but the model's token ids end at 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_distributions_of_the_first_token),
        cmocka_unit_test(test_distribution_of_three_tokens_under_count_penalties),
        cmocka_unit_test(test_random_histories),
        cmocka_unit_test(test_bad_words),
        cmocka_unit_test(test_min_tokens),
        cmocka_unit_test(test_failures_name_the_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
