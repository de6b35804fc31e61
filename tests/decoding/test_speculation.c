#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/draft/depth.h"
#include "tests/decoding/chi_square.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

enum {
    SIZE = 5,
    CONTEXT = 1100,
};

static const char *const pieces[SIZE] = {"<", "one t", "wo th", "ree", "."};
static const token_id start[] = {0};

/* The likeliest path counts upwards and round again. The draft differs after token 3. */
static const double target_bigrams[SIZE][SIZE] = {
    {0.1, 0.6, 0.3, 0.0, 0.0}, {0.1, 0.1, 0.5, 0.2, 0.1}, {0.0, 0.2, 0.1, 0.7, 0.0},
    {0.2, 0.0, 0.0, 0.0, 0.8}, {0.9, 0.1, 0.0, 0.0, 0.0},
};
static const double draft_bigrams[SIZE][SIZE] = {
    {0.2, 0.5, 0.1, 0.1, 0.1}, {0.2, 0.1, 0.4, 0.2, 0.1}, {0.1, 0.1, 0.1, 0.6, 0.1},
    {0.5, 0.1, 0.0, 0.0, 0.4}, {0.6, 0.1, 0.1, 0.1, 0.1},
};

static struct fake_model bigram_model(const void *table, size_t context, size_t weight_bytes)
{
    struct lane_model_shape shape = {SIZE, .context_length = context, .weight_bytes = weight_bytes};
    return (struct fake_model){.shape = shape, .logits = fake_model_bigram, .context = table};
}

static void start_host(struct fake_host *fake, size_t draft_context)
{
    *fake = (struct fake_host){.pieces = pieces, .piece_count = SIZE};
    fake->models[LANE_TARGET] = bigram_model(target_bigrams, CONTEXT, 100);
    fake->models[LANE_DRAFT] = bigram_model(draft_bigrams, draft_context, 1);
    fake_host_start(fake);
}

static void run_with(struct fake_run *run, struct fake_host *fake, const char *settings,
                     const char *drafter, uint32_t sample)
{
    char *json = memory_format("{%s, 'logprobs': 2 %s}", settings, drafter);
    fake_run(run, fake, json, start, 1, sample);
    test_require(run->state == DECODER_FINISHED, &run->error);
    free(json);
}

/* Returns the counts of the run with the drafter. */
static struct draft_counts require_same(struct fake_host *fake, const char *settings,
                                        const char *drafter, uint32_t sample)
{
    struct fake_host plain_host;
    start_host(&plain_host, CONTEXT);

    struct fake_run plain;
    struct fake_run drafted;
    run_with(&plain, &plain_host, settings, "", sample);
    run_with(&drafted, fake, settings, drafter, sample);

    const struct decoder_output *a = &plain.output;
    const struct decoder_output *b = &drafted.output;
    assert_int_equal(a->count, b->count);
    assert_int_equal(a->finish_reason, b->finish_reason);
    assert_string_equal(a->text, b->text);
    assert_true(a->logprob == b->logprob);
    assert_memory_equal(a->ids, b->ids, a->count * sizeof *a->ids);
    assert_memory_equal(a->token_logprobs, b->token_logprobs, a->count * sizeof(float));
    assert_memory_equal(a->alternatives, b->alternatives, 2 * a->count * sizeof *a->alternatives);
    assert_null(a->drafts.drafter);

    struct draft_counts counts = b->drafts;
    fake_run_free(&drafted);
    fake_run_free(&plain);
    fake_host_finish(&plain_host);
    return counts;
}

static void no_drafter_or_depth_changes_a_result(void **state)
{
    (void)state;
    const char *methods[] = {
        "'max_tokens': 40, 'temperature': 0",
        "'max_tokens': 40, 'temperature': 2",
        "'max_tokens': 40, 'top_p': 0.8, 'stop': ['ree<']",
        "'max_tokens': 40, 'stop_token_ids': [4]",
    };
    const char *drafters[] = {
        ", 'draft_model': 'm'",
        ", 'draft_model': 'm', 'draft_tokens': 1",
        ", 'draft_model': 'm', 'draft_tokens': 4",
        ", 'draft_model': 'm', 'draft_tokens': 8",
        ", 'draft_ngram': 2",
        ", 'draft_ngram': 3, 'draft_tokens': 16",
    };

    struct fake_host fake;
    start_host(&fake, CONTEXT);
    for (size_t m = 0; m < ARRAY_LENGTH(methods); m++) {
        for (size_t d = 0; d < ARRAY_LENGTH(drafters); d++) {
            size_t accepted = 0;
            for (uint32_t sample = 0; sample < 30; sample++) {
                accepted += require_same(&fake, methods[m], drafters[d], sample).accepted;
            }
            assert_true(accepted > 0);
        }
    }
    fake_host_finish(&fake);
}

static void the_earliest_stop_inside_an_accepted_draft_ends_the_text(void **state)
{
    (void)state;
    struct fake_host fake;
    start_host(&fake, CONTEXT);

    struct fake_run run;
    run_with(&run, &fake, "'temperature': 0, 'stop': ['three', 'two']",
             ", 'draft_model': 'm', 'draft_tokens': 8", 0);
    assert_string_equal(run.output.text, "one ");
    assert_int_equal(run.output.count, 2);
    assert_int_equal(run.output.drafts.accepted, 1);

    fake_run_free(&run);
    fake_host_finish(&fake);
}

static void a_repeating_text_is_copied_in_a_few_steps(void **state)
{
    (void)state;
    struct fake_host fake;
    start_host(&fake, CONTEXT);

    /* Five steps lay down the cycle; each after them checks nine tokens and adds a tenth. */
    struct fake_run run;
    run_with(&run, &fake, "'temperature': 0, 'max_tokens': 105",
             ", 'draft_ngram': 2, 'draft_tokens': 9", 0);
    assert_int_equal(fake.step_count, 15);
    assert_string_equal(run.output.drafts.drafter, "ngram");
    assert_int_equal(run.output.drafts.drafted, 90);
    assert_int_equal(run.output.drafts.accepted, 90);

    fake_run_free(&run);
    fake_host_finish(&fake);
}

static void a_shorter_context_only_ends_the_drafts(void **state)
{
    (void)state;
    for (size_t context = 1; context < 12; context++) {
        struct fake_host fake;
        start_host(&fake, context);
        struct draft_counts counts =
            require_same(&fake, "'max_tokens': 30", ", 'draft_model': 'm', 'draft_tokens': 4", 0);
        assert_int_equal(counts.drafted > 0, context > 2);
        fake_host_finish(&fake);
    }
}

static void a_draft_model_that_gives_nan_only_ends_the_drafts(void **state)
{
    (void)state;
    const float broken[SIZE] = {0, NAN};
    struct fake_host fake;
    start_host(&fake, CONTEXT);
    fake.models[LANE_DRAFT].logits = NULL;
    fake.models[LANE_DRAFT].context = broken;
    fake_host_start(&fake);

    assert_int_equal(require_same(&fake, "'max_tokens': 9", ", 'draft_model': 'm'", 0).drafted, 0);
    fake_host_finish(&fake);
}

static void the_distribution_is_the_targets_whatever_the_draft_believes(void **state)
{
    (void)state;
    const double distribution[] = {0.1, 0.6, 0.3};
    const float target[] = {logf(0.1F), logf(0.6F), logf(0.3F)};
    const float draft[] = {logf(0.5F), logf(0.2F), logf(0.3F)};

    struct fake_host fake = {0};
    fake.models[LANE_TARGET] = (struct fake_model){{3, 0, CONTEXT, 100, 0}, .context = target};
    fake.models[LANE_DRAFT] = (struct fake_model){{3, 0, CONTEXT, 1, 0}, .context = draft};
    fake_host_start(&fake);

    size_t counts[3] = {0};
    for (uint32_t sample = 0; sample < 100; sample++) {
        struct fake_run run;
        run_with(&run, &fake, "'max_tokens': 1000", ", 'draft_model': 'm', 'draft_tokens': 3",
                 sample);
        assert_in_range(run.output.drafts.accepted, 100, 900);
        for (size_t i = 0; i < run.output.count; i++) {
            counts[run.output.ids[i]]++;
        }
        fake_run_free(&run);
    }

    assert_int_equal(counts[0] + counts[1] + counts[2], 100000);
    assert_true(chi_square_fits(counts, distribution, 3));
    fake_host_finish(&fake);
}

static void depth_follows_acceptance_load_and_price(void **state)
{
    (void)state;
    const struct depth_inputs alone = {0.9, .busy_lanes = 1, .remaining_tokens = 99, .limit = 16};
    size_t depth = depth_choose(&alone);
    assert_in_range(depth, 4, 16);

    struct depth_inputs other = alone;
    other.acceptance_rate = 0.3;
    assert_in_range(depth_choose(&other), 1, depth - 1);

    other = alone;
    other.busy_lanes = 64;
    assert_int_equal(depth_choose(&other), 0);

    other = alone;
    other.price.weight_share = 1;
    assert_int_equal(depth_choose(&other), 0);

    other.price = (struct draft_price){.weight_share = 0.2, .catch_up_rows = 900};
    assert_true(depth_choose(&other) > 0);
    other.remaining_tokens = 10;
    assert_int_equal(depth_choose(&other), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_drafter_or_depth_changes_a_result),
        cmocka_unit_test(the_earliest_stop_inside_an_accepted_draft_ends_the_text),
        cmocka_unit_test(a_repeating_text_is_copied_in_a_few_steps),
        cmocka_unit_test(a_shorter_context_only_ends_the_drafts),
        cmocka_unit_test(a_draft_model_that_gives_nan_only_ends_the_drafts),
        cmocka_unit_test(the_distribution_is_the_targets_whatever_the_draft_believes),
        cmocka_unit_test(depth_follows_acceptance_load_and_price),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
