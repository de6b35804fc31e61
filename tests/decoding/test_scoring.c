#include <math.h>

#include "base/bounds.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

enum {
    SIZE = 3,
    CONTEXT = 3 * LANE_MAX_WANTED,
};

static const double bigrams[SIZE][SIZE] = {{0.6, 0.3, 0.1}, {0.2, 0.3, 0.5}, {0.7, 0.25, 0.05}};

/* How many rows of logits and of hidden states have been computed. */
static size_t row_count;
static size_t hidden_count;

static void count_rows(const struct fake_model *model, const token_id *tokens, size_t count,
                       float *out)
{
    row_count++;
    fake_model_bigram(model, tokens, count, out);
}

static void count_hidden(const struct fake_model *model, const token_id *tokens, size_t count,
                         float *out)
{
    (void)model;
    hidden_count++;
    out[0] = (float)tokens[count - 1];
}

static void start_host(struct fake_host *fake, token_id text[CONTEXT + 1])
{
    *fake = (struct fake_host){0};
    fake->models[LANE_TARGET] = (struct fake_model){
        .shape = {.vocabulary_size = SIZE, .hidden_size = 1, .context_length = CONTEXT},
        .logits = count_rows,
        .hidden = count_hidden,
        .context = bigrams,
    };
    fake_host_start(fake);
    row_count = 0;
    hidden_count = 0;

    for (size_t i = 0; i <= CONTEXT; i++) {
        text[i] = (token_id)(i * i / 5 % SIZE);
    }
}

static void check_prompt_of(size_t count, const char *settings, size_t generated)
{
    struct fake_host fake;
    token_id text[CONTEXT + 1];
    start_host(&fake, text);

    struct fake_run run;
    fake_run(&run, &fake, settings, text, count, 0);
    assert_int_equal(run.state, DECODER_FINISHED);
    assert_int_equal(run.output.count, generated);
    assert_int_equal(row_count, count);

    const float *logprobs = decoder_prompt_scores(run.decoder)->logprobs;
    assert_true(isnan(logprobs[0]));
    for (size_t i = 1; i < count; i++) {
        assert_true(fabs(logprobs[i] - log(bigrams[text[i - 1]][text[i]])) < 1e-5);
    }

    fake_run_free(&run);
    fake_host_finish(&fake);
}

static void test_every_length_of_prompt_is_scored_once(void **state)
{
    (void)state;
    for (size_t count = 1; count < CONTEXT; count++) {
        check_prompt_of(count, "{'max_tokens': 0}", 0);
        check_prompt_of(count, "{'max_tokens': 1, 'prompt_logprobs': true}", 1);
    }
    check_prompt_of(CONTEXT, "{'max_tokens': 0, 'prompt_logprobs': true}", 0);
}

static void test_contrastive_search_does_not_read_the_prompt_again(void **state)
{
    (void)state;
    struct fake_host fake;
    token_id text[CONTEXT + 1];
    start_host(&fake, text);

    struct fake_run run;
    fake_run(&run, &fake,
             "{'max_tokens': 1, 'prompt_logprobs': true, 'penalty_alpha': 0.5, 'top_k': 2}", text,
             150, 0);
    assert_int_equal(run.state, DECODER_FINISHED);

    /* Each position of the prompt, and the two candidates. */
    assert_int_equal(row_count, 152);
    assert_int_equal(hidden_count, 152);
    assert_int_equal(fake.step_count, size_divide_up(149, LANE_MAX_WANTED) + 2);

    fake_run_free(&run);
    fake_host_finish(&fake);
}

static void test_a_prompt_past_the_context_is_refused(void **state)
{
    (void)state;
    struct fake_host fake;
    token_id text[CONTEXT + 1];
    start_host(&fake, text);

    struct fake_run run;
    fake_run(&run, &fake, "{'max_tokens': 0}", text, CONTEXT + 1, 0);
    assert_int_equal(run.state, DECODER_FAILED);
    assert_int_equal(run.error.code, ERROR_PROMPT_TOO_LONG);

    fake_run_free(&run);
    fake_host_finish(&fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_length_of_prompt_is_scored_once),
        cmocka_unit_test(test_contrastive_search_does_not_read_the_prompt_again),
        cmocka_unit_test(test_a_prompt_past_the_context_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
