#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "decoding/search/draw.h"
#include "tests/decoding/chi_square.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

enum {
    SIZE = 5,
    EOS = 4,
    CONTEXT = 8,
};

static const char *const pieces[] = {"<", "one t", "wo th", "ree", ""};
static const token_id start[] = {0};

/* The likeliest path counts upwards, to EOS and round again. */
static const double bigrams[SIZE][SIZE] = {
    {0.1, 0.6, 0.3, 0.0, 0.0}, {0.1, 0.1, 0.5, 0.2, 0.1}, {0.0, 0.2, 0.1, 0.7, 0.0},
    {0.2, 0.0, 0.0, 0.0, 0.8}, {0.9, 0.1, 0.0, 0.0, 0.0},
};

static int set_up(void **state)
{
    struct fake_host fake = {.pieces = pieces, .piece_count = ARRAY_LENGTH(pieces)};
    fake.models[LANE_TARGET] = (struct fake_model){
        .shape = {.vocabulary_size = SIZE, .context_length = CONTEXT},
        .logits = fake_model_bigram,
        .context = bigrams,
    };

    *state = fake_host_create(&fake, EOS);
    return 0;
}

static void require_output(struct fake_host *fake, const char *settings, const char *text,
                           size_t count, enum finish_reason reason)
{
    struct fake_run run;
    fake_run(&run, fake, settings, start, 1, 0);
    test_require(run.state == DECODER_FINISHED, &run.error);

    assert_int_equal(decoder_output_count(run.decoder), 1);
    assert_string_equal(run.output.text, text);
    assert_int_equal(run.output.text_size, strlen(text));
    assert_int_equal(run.output.finish_reason, reason);
    assert_int_equal(run.output.count, count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(run.output.ids[i], (i + 1) % SIZE);
    }
    fake_run_free(&run);
}

static void test_endings(void **state)
{
    require_output(*state, "{'temperature': 0}", "one two three", 4, FINISH_STOP);
    require_output(*state, "{'top_k': 1, 'max_tokens': 4}", "one two three", 4, FINISH_STOP);
    require_output(*state, "{'top_k': 1, 'max_tokens': 2}", "one two th", 2, FINISH_LENGTH);
    require_output(*state, "{'top_k': 1, 'stop_token_ids': [3]}", "one two th", 3, FINISH_STOP);
    require_output(*state, "{'top_k': 1, 'ignore_eos': true}", "one two three<one two th",
                   CONTEXT - 1, FINISH_LENGTH);
    require_output(*state, "{'top_k': 1, 'ignore_eos': true, 'stop_token_ids': 4}", "one two three",
                   4, FINISH_STOP);
}

static void test_stop_strings(void **state)
{
    require_output(*state, "{'top_k': 1, 'stop': 'two'}", "one ", 2, FINISH_STOP);
    require_output(*state, "{'top_k': 1, 'stop': 'one'}", "", 1, FINISH_STOP);
    require_output(*state, "{'top_k': 1, 'stop': 'two thr'}", "one ", 3, FINISH_STOP);
    require_output(*state, "{'top_k': 1, 'stop': ['wo', 'e two t']}", "on", 2, FINISH_STOP);
    require_output(*state, "{'top_k': 1, 'stop': 'th', 'max_tokens': 2}", "one two ", 2,
                   FINISH_STOP);

    /* The prompt is not searched, and a NUL does not end a stop string. */
    require_output(*state, "{'top_k': 1, 'stop': ['<one', 'two\\u0000']}", "one two three", 4,
                   FINISH_STOP);
}

static void test_logprobs_are_the_models_own(void **state)
{
    struct fake_run run;
    fake_run(&run, *state, "{'temperature': 0, 'logprobs': 3}", start, 1, 0);
    assert_float_equal(run.output.logprob, log(0.6 * 0.5 * 0.7 * 0.8), 1e-6);
    assert_float_equal(run.output.token_logprobs[1], log(0.5), 1e-6);

    const token_id second_step[] = {2, 3, 0};
    assert_int_equal(run.output.alternative_count, 3);
    for (size_t i = 0; i < 3; i++) {
        struct alternative alternative = run.output.alternatives[3 + i];
        assert_int_equal(alternative.id, second_step[i]);
        assert_float_equal(alternative.logprob, log(bigrams[1][second_step[i]]), 1e-6);
    }
    fake_run_free(&run);

    fake_run(&run, *state, "{'logprobs': 100}", start, 1, 0);
    assert_int_equal(run.output.alternative_count, SIZE);
    fake_run_free(&run);

    fake_run(&run, *state, "{'logprobs': 0}", start, 1, 0);
    assert_non_null(run.output.token_logprobs);
    assert_int_equal(run.output.alternative_count, 0);
    fake_run_free(&run);

    fake_run(&run, *state, "{}", start, 1, 0);
    assert_null(run.output.token_logprobs);
    fake_run_free(&run);
}

static void test_pairs_of_tokens_follow_their_joint_distribution(void **state)
{
    size_t counts[SIZE * SIZE] = {0};
    double distribution[SIZE * SIZE];
    for (size_t i = 0; i < ARRAY_LENGTH(distribution); i++) {
        distribution[i] = bigrams[0][i / SIZE] * bigrams[i / SIZE][i % SIZE];
    }

    for (uint32_t sample = 0; sample < 10000; sample++) {
        struct fake_run run;
        fake_run(&run, *state, "{'max_tokens': 2, 'seed': 7}", start, 1, sample);
        counts[run.output.ids[0] * SIZE + run.output.ids[1]]++;
        fake_run_free(&run);
    }
    assert_true(chi_square_fits(counts, distribution, ARRAY_LENGTH(distribution)));
}

static void require_failure(struct fake_host *fake, const char *settings, size_t prompt_count,
                            enum error_code code, const char *message)
{
    const token_id prompt[CONTEXT] = {0};
    struct fake_run run;
    fake_run(&run, fake, settings, prompt, prompt_count, 0);

    assert_int_equal(run.state, DECODER_FAILED);
    assert_int_equal(run.error.code, code);
    test_require_contains(run.error.message, message);
    fake_run_free(&run);
}

static void test_requests_that_cannot_start(void **state)
{
    require_failure(*state, "{}", CONTEXT, ERROR_PROMPT_TOO_LONG, "the prompt has 8 tokens");
    require_failure(*state, "{'stop_token_ids': 5}", 1, ERROR_BAD_SETTING, "stop_token_ids has 5");
}

static void test_bad_logits_fail_the_item(void **state)
{
    struct fake_host *fake = *state;
    float logits[SIZE] = {1, 2, 3, 4, NAN};
    fake->models[LANE_TARGET].logits = NULL;
    fake->models[LANE_TARGET].context = logits;
    fake_host_start(fake);
    require_failure(fake, "{}", 1, ERROR_BAD_LOGITS, "token 1: the model's logits hold NaN");

    logits[4] = INFINITY;
    require_failure(fake, "{'temperature': 0}", 1, ERROR_BAD_LOGITS, "infinity");

    for (size_t i = 0; i < SIZE; i++) {
        logits[i] = -INFINITY;
    }
    require_failure(fake, "{}", 1, ERROR_BAD_LOGITS, "all minus infinity");
}

static void test_every_kernel_set_reads_logits_alike(void **state)
{
    (void)state;
    uint64_t random = 4;
    float logits[1003];
    double total = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(logits); i++) {
        logits[i] = 9 * test_random_float(&random) - 100;
        total += exp((double)logits[i]);
    }

    double portable_total = 0;
    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_is_supported(isa)) {
            continue;
        }

        struct error error;
        struct prediction prediction;
        struct workspace *workspace = workspace_create(ARRAY_LENGTH(logits), isa);
        assert_true(prediction_read(&prediction, workspace, logits, ARRAY_LENGTH(logits), &error));
        portable_total = isa == ISA_PORTABLE ? prediction.log_total : portable_total;
        assert_true(prediction.log_total == portable_total);
        assert_true(fabs(prediction.best + prediction.log_total - log(total)) < 1e-7);

        for (size_t i = 0; i < ARRAY_LENGTH(logits); i++) {
            float sound = logits[i];
            logits[i] = i % 2 == 0 ? NAN : INFINITY;
            assert_false(
                prediction_read(&prediction, workspace, logits, ARRAY_LENGTH(logits), &error));
            logits[i] = sound;
        }
        workspace_destroy(workspace);
    }
}

/* A rule with state: it bans the tokens that its sequence has taken. */
static void ban_taken(const struct rule_context *context, struct candidates *set)
{
    const bool *taken = context->state;
    for (size_t i = 0; i < SIZE; i++) {
        set->scores[i] = taken[i] ? -INFINITY : set->scores[i];
    }
}

static void note_taken(const struct rule_context *context, const struct candidates *set,
                       token_id id, void *state)
{
    (void)context;
    (void)set;
    ((bool *)state)[id] = true;
}

extern const struct rule rule_temperature;

static const struct rule rule_once = {
    .name = "once",
    .apply = ban_taken,
    .state_bytes = SIZE * sizeof(bool),
    .accept = note_taken,
};

static void open_method(struct method *method, struct fake_host *fake,
                        const struct settings *settings)
{
    struct error error;
    struct rule_list rules = {{&rule_once, &rule_temperature}, 2};
    *method = (struct method){.request = {settings, &fake->vocabulary, start, .prompt_count = 1},
                              .host = &fake->host};

    assert_true(chain_open(&method->chain, &rules, &method->request, &error));
    assert_true(source_open(&method->source, &method->request, method->host, LANE_TARGET, &error));
    method->plan = (struct sequence_plan){.request = &method->request,
                                          .token_limit = CONTEXT - 1,
                                          .alternative_count = 2,
                                          .rule_state_bytes = method->chain.state_bytes};
}

static void test_forks_and_copies_keep_their_own_history(void **state)
{
    struct fake_host *fake = *state;
    struct settings settings;
    struct method method;
    fake_settings(&settings, "{'temperature': 0}");
    open_method(&method, fake, &settings);

    /* The source holds 0 3 1 3, and its fork holds 0 3. */
    struct source fork;
    source_append(&method.source, 3);
    source_append(&method.source, 1);
    source_fork(&fork, &method.source);
    source_append(&method.source, 3);
    source_truncate(&fork, 1);
    source_want(&method.source, 4);
    source_want(&fork, 1);
    fake_host_step(fake);

    struct error error;
    struct sequence first;
    struct sequence second;
    struct workspace *workspace = workspace_create(SIZE, isa_best());
    sequence_init(&first, &method.plan);
    sequence_init(&second, &method.plan);

    token_id id = 0;
    assert_true(draw_token(&method, &method.source, 0, &first, workspace, &id, &error));
    sequence_copy(&second, &first);
    assert_true(draw_token(&method, &method.source, 2, &first, workspace, &id, &error));
    assert_true(draw_token(&method, &method.source, 0, &first, workspace, &id, &error));
    assert_string_equal(sequence_output(&first).text, "one two th<");

    assert_false(draw_token(&method, &method.source, 0, &first, workspace, &id, &error));
    assert_int_equal(error.code, ERROR_NO_CANDIDATES);
    assert_string_equal(error.message, "generating token 4: once left no token to choose");

    assert_true(draw_token(&method, &method.source, 0, &second, workspace, &id, &error));
    assert_true(draw_token(&method, &fork, 0, &second, workspace, &id, &error));
    assert_string_equal(sequence_output(&second).text, "one two th");
    assert_int_equal(second.finish_reason, FINISH_STOP);
    assert_int_equal(second.alternatives[1].id, 2);
    assert_float_equal(second.logprob, log(0.6 * 0.3 * 0.8), 1e-6);

    sequence_free(&first);
    sequence_free(&second);
    workspace_destroy(workspace);
    source_close(&fork);
    source_close(&method.source);
    chain_close(&method.chain);
    settings_free(&settings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_endings, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_stop_strings, set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_logprobs_are_the_models_own, set_up,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_pairs_of_tokens_follow_their_joint_distribution,
                                        set_up, fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_requests_that_cannot_start, set_up,
                                        fake_host_teardown),
        cmocka_unit_test_setup_teardown(test_bad_logits_fail_the_item, set_up, fake_host_teardown),
        cmocka_unit_test(test_every_kernel_set_reads_logits_alike),
        cmocka_unit_test_setup_teardown(test_forks_and_copies_keep_their_own_history, set_up,
                                        fake_host_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
