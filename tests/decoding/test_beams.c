#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

enum {
    SIZE = 4,
    EOS = 3,
    CONTEXT = 16,
};

static const char *const pieces[] = {"a", "b", "c", "", " "};
static const token_id start[] = {0};

static const double bigrams[SIZE][SIZE] = {
    {0.10, 0.50, 0.35, 0.05},
    {0.22, 0.18, 0.20, 0.40},
    {0.70, 0.15, 0.09, 0.06},
    {0.25, 0.25, 0.25, 0.25},
};

static const double amateur_bigrams[SIZE][SIZE] = {
    {0.20, 0.60, 0.10, 0.10},
    {0.25, 0.25, 0.25, 0.25},
    {0.50, 0.05, 0.25, 0.20},
    {0.25, 0.25, 0.25, 0.25},
};

static int set_up(void **state)
{
    struct fake_host fake = {.pieces = pieces, .piece_count = ARRAY_LENGTH(pieces)};
    fake.models[LANE_TARGET] = (struct fake_model){
        .shape = {.vocabulary_size = SIZE, .context_length = CONTEXT},
        .logits = fake_model_bigram,
        .context = bigrams,
    };
    fake.models[LANE_AMATEUR] = fake.models[LANE_TARGET];
    fake.models[LANE_AMATEUR].context = amateur_bigrams;

    *state = fake_host_create(&fake, EOS);
    return 0;
}

struct expected {
    const char *text;
    double score;
};

/* The list ends with a NULL text. */
static void require_ranking(struct fake_host *fake, const char *settings,
                            const struct expected *expected)
{
    struct fake_run run;
    fake_run(&run, fake, settings, start, 1, 0);
    test_require(run.state == DECODER_FINISHED, &run.error);

    size_t rank = 0;
    for (; expected[rank].text != NULL; rank++) {
        assert_true(rank < decoder_output_count(run.decoder));
        struct decoder_output output = decoder_output_at(run.decoder, rank);
        assert_string_equal(output.text, expected[rank].text);
        assert_true(output.has_score);
        assert_float_equal(output.score, expected[rank].score, 1e-5);
    }
    assert_int_equal(decoder_output_count(run.decoder), rank);
    fake_run_free(&run);
}

/* Token 0 leads along 0.4, 0.3, 0.2 and token 1 along 0.35, 0.6, 0.9. The rest is spread thinly. */
static void two_paths(const struct fake_model *model, const token_id *tokens, size_t count,
                      float *out)
{
    static const double paths[2][3] = {{0.4, 0.3, 0.2}, {0.35, 0.6, 0.9}};
    size_t size = model->shape.vocabulary_size;
    double distribution[2] = {paths[0][0], paths[1][0]};
    if (count > 1) {
        distribution[0] = tokens[1] == 0 ? paths[0][count - 1] : 0.001;
        distribution[1] = tokens[1] == 1 ? paths[1][count - 1] : 0.001;
    }

    for (size_t i = 0; i < size; i++) {
        out[i] = (float)log(i < 2 ? distribution[i]
                                  : (1 - distribution[0] - distribution[1]) / (double)(size - 2));
    }
}

static void beam_beats_greedy(void **state)
{
    struct fake_host *fake = *state;
    fake->models[LANE_TARGET].shape.vocabulary_size = 100;
    fake->models[LANE_TARGET].logits = two_paths;
    fake_host_start(fake);

    struct fake_run greedy;
    fake_run(&greedy, fake, "{'max_tokens': 3, 'temperature': 0}", start, 1, 0);
    assert_string_equal(greedy.output.text, "aaa");
    fake_run_free(&greedy);

    const struct expected expected[] = {
        {"bbb", log(0.35 * 0.6 * 0.9) / 3}, {"aaa", log(0.4 * 0.3 * 0.2) / 3}, {0}};
    require_ranking(fake, "{'max_tokens': 3, 'num_beams': 2, 'n': 2}", expected);
    require_ranking(fake, "{'max_tokens': 3, 'num_beams': 2, 'n': 2, 'temperature': 0}", expected);
}

/* Three tokens allow 1 + 3 + 9 outputs that end in EOS, and 27 that do not. */
static void a_wide_beam_ranks_every_output(void **state)
{
    struct fake_run run;
    fake_run(&run, *state,
             "{'max_tokens': 3, 'num_beams': 64, 'n': 64, 'length_penalty': 0.7, 'logprobs': 1}",
             start, 1, 0);
    assert_int_equal(decoder_output_count(run.decoder), 40);

    bool seen[(SIZE + 1) * (SIZE + 1) * (SIZE + 1)] = {0};
    double previous_score = 0;
    for (size_t rank = 0; rank < 40; rank++) {
        struct decoder_output output = decoder_output_at(run.decoder, rank);
        double sum = 0;
        size_t code = 0;
        for (size_t i = 0; i < output.count; i++) {
            const double *distribution = bigrams[i == 0 ? start[0] : output.ids[i - 1]];
            double likeliest = fmax(fmax(distribution[0], distribution[1]),
                                    fmax(distribution[2], distribution[3]));
            assert_float_equal(output.token_logprobs[i], log(distribution[output.ids[i]]), 1e-5);
            assert_float_equal(output.alternatives[i].logprob, log(likeliest), 1e-5);
            sum += log(distribution[output.ids[i]]);
            code = code * (SIZE + 1) + (size_t)output.ids[i] + 1;
        }

        assert_false(seen[code]);
        seen[code] = true;
        assert_float_equal(output.logprob, sum, 1e-5);
        assert_float_equal(output.score, sum / pow((double)output.count, 0.7), 1e-5);
        assert_true(output.score <= previous_score);
        previous_score = output.score;
    }
    fake_run_free(&run);
}

static void stops_and_min_tokens_apply_to_each_beam(void **state)
{
    require_ranking(
        *state, "{'max_tokens': 2, 'num_beams': 2, 'n': 2}",
        (const struct expected[]){{"ca", log(0.35 * 0.7) / 2}, {"b", log(0.5 * 0.4) / 2}, {0}});
    require_ranking(
        *state, "{'max_tokens': 2, 'num_beams': 2, 'n': 2, 'min_tokens': 2}",
        (const struct expected[]){{"ca", log(0.35 * 0.7) / 2}, {"ba", log(0.5 * 0.22) / 2}, {0}});

    const struct expected cut[] = {{"", log(0.35 * 0.7) / 2}, {"b", log(0.5 * 0.4) / 2}, {0}};
    require_ranking(*state, "{'num_beams': 2, 'n': 2, 'stop': 'ca', 'early_stopping': true}", cut);
    require_ranking(*state, "{'num_beams': 2, 'stop_token_ids': 1, 'length_penalty': 0}",
                    (const struct expected[]){{"", log(0.5)}, {0}});
}

static void rules_act_on_logprobs_without_renormalising(void **state)
{
    require_ranking(
        *state,
        "{'max_tokens': 1, 'num_beams': 3, 'n': 3, 'bad_words': 'b', 'repetition_penalty': 1.2}",
        (const struct expected[]){{"c", log(0.35)}, {"a", 1.2 * log(0.1)}, {"", log(0.05)}, {0}});
}

static void dead_beams_are_dropped(void **state)
{
    struct fake_host *fake = *state;
    static const double cornered[SIZE][SIZE] = {
        {0, 0.6, 0.4, 0}, {1, 0, 0, 0}, {0, 1, 0, 0}, {1, 0, 0, 0}};
    fake->models[LANE_TARGET].context = cornered;

    require_ranking(fake, "{'max_tokens': 2, 'num_beams': 2, 'n': 2, 'no_repeat_ngram_size': 1}",
                    (const struct expected[]){{"cb", log(0.4) / 2}, {0}});

    struct fake_run run;
    fake_run(&run, fake, "{'max_tokens': 3, 'num_beams': 2, 'no_repeat_ngram_size': 1}", start, 1,
             0);
    assert_int_equal(run.state, DECODER_FAILED);
    assert_int_equal(run.error.code, ERROR_NO_CANDIDATES);
    test_require_contains(run.error.message, "token 3: no_repeat_ngram_size");
    fake_run_free(&run);
}

static void beams_sum_the_contrast_of_two_models(void **state)
{
    require_ranking(*state,
                    "{'max_tokens': 2, 'num_beams': 2, 'n': 2, 'amateur_model': 'small',"
                    " 'contrastive_form': 'ratio'}",
                    (const struct expected[]){{"cb", log(0.35 / 0.1 * 0.15 / 0.05) / 2},
                                              {"ca", log(0.35 / 0.1 * 0.7 / 0.5) / 2},
                                              {0}});
}

static void later_groups_pay_for_earlier_choices(void **state)
{
    /* The second group still takes b, the third would pay twice for it, and so takes c. */
    require_ranking(
        *state,
        "{'max_tokens': 1, 'num_beams': 3, 'n': 3, 'num_beam_groups': 3, 'diversity_penalty': 0.3}",
        (const struct expected[]){{"b", log(0.5)}, {"b", log(0.5) - 0.3}, {"c", log(0.35)}, {0}});
}

static void unsupported_mixtures_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{\"num_beams\": 2, \"n\": 3}", "n must be at most num_beams"},
        {"{\"num_beams\": 4, \"num_beam_groups\": 3}", "num_beam_groups must divide num_beams"},
        {"{\"num_beams\": 4, \"num_beam_groups\": 2}", "needs a diversity_penalty"},
        {"{\"num_beams\": 4, \"num_beam_groups\": 2, \"force_words\": \"a\"}",
         "force_words cannot be used with num_beam_groups"},
        {"{\"num_beams\": 2, \"temperature\": 0.7}", "temperature has no effect with beam search"},
        {"{\"num_beams\": 2, \"top_k\": 4}", "top_k has no effect with beam search"},
        {"{\"num_beams\": 2, \"mirostat\": 2}", "mirostat has no effect with beam search"},
        {"{\"num_beams\": 2, \"draft_ngram\": 3}", "draft_ngram has no effect with beam search"},
        {"{\"num_beams\": 2, \"penalty_alpha\": 0.5}", "penalty_alpha has no effect with beam"},
        {"{\"penalty_alpha\": 0.5}", "penalty_alpha needs a top_k from 2 to 64"},
        {"{\"penalty_alpha\": 0.5, \"top_k\": 65}", "penalty_alpha needs a top_k from 2 to 64"},
        {"{\"penalty_alpha\": 0.5, \"top_k\": 4, \"top_p\": 0.9}", "top_p has no effect with"},
        {"{\"penalty_alpha\": 0.5, \"top_k\": 4, \"draft_ngram\": 3}", "draft_ngram has no effect"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct settings settings;
        struct error error;
        json_t *object = json_loads(cases[i][0], 0, NULL);
        settings_init(&settings);
        test_require(settings_apply(&settings, object, &error), &error);

        assert_false(settings_check(&settings, &error));
        assert_int_equal(error.code, ERROR_BAD_SETTING);
        test_require_contains(error.message, cases[i][1]);
        json_decref(object);
        settings_free(&settings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(beam_beats_greedy, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(a_wide_beam_ranks_every_output, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(stops_and_min_tokens_apply_to_each_beam, set_up,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(rules_act_on_logprobs_without_renormalising, set_up,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(dead_beams_are_dropped, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(beams_sum_the_contrast_of_two_models, set_up,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(later_groups_pay_for_earlier_choices, set_up,
                                        fake_host_teardown),
        cmocka_unit_test(unsupported_mixtures_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
