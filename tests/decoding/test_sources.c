/* Guidance and contrastive decoding, against their definitions worked in probabilities. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "decoding/search/search.h"
#include "tests/decoding/chi_square.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

enum {
    SIZE = 4,
    CONTEXT = 8,
    DRAWS = 4000,
    WIDE = 1003,
};

static const char *const pieces[] = {"a", "b", "c", " "};

/* What follows a lane's first token, whatever comes after that. */
static const double expert[SIZE][SIZE] = {
    {0.50, 0.30, 0.16, 0.04},
    {0.70, 0.10, 0.10, 0.10},
    {0.10, 0.60, 0.10, 0.20},
    {0.25, 0.25, 0.25, 0.25},
};
static const double amateur[SIZE][SIZE] = {
    {0.60, 0.10, 0.29, 0.01},
    {0.10, 0.70, 0.10, 0.10},
    {0.25, 0.25, 0.25, 0.25},
    {0.25, 0.25, 0.25, 0.25},
};

static const token_id prompt[] = {0, 1};
static const token_id negative[] = {2, 0, 0};

/* Logits are shifted, so that a missing log-softmax shows. */
static void after_first_token(const struct fake_model *model, const token_id *tokens, size_t count,
                              float *out)
{
    (void)count;
    fake_model_bigram(model, tokens, 1, out);
    for (size_t i = 0; i < SIZE; i++) {
        out[i] += 3.0F + (float)tokens[0];
    }
}

/* An item's source and rules, without a search. */
struct bench {
    struct fake_host fake;
    struct settings settings;
    struct decoder_request request;
    struct chain chain;
    struct source source;
    struct workspace *workspace;
    struct candidates set;
    struct error error;
};

static void bench_init(struct bench *bench, const char *settings_json)
{
    const struct lane_model_shape shape = {.vocabulary_size = SIZE, .context_length = CONTEXT};
    *bench = (struct bench){.fake = {.pieces = pieces, .piece_count = SIZE}};
    for (size_t i = 0; i < LANE_MODEL_COUNT; i++) {
        bench->fake.models[i] = (struct fake_model){
            .shape = shape,
            .logits = after_first_token,
            .context = i == LANE_AMATEUR ? amateur : expert,
        };
    }

    fake_settings(&bench->settings, settings_json);
    bench->request = (struct decoder_request){
        .settings = &bench->settings,
        .vocabulary = &bench->fake.vocabulary,
        .prompt = prompt,
        .prompt_count = ARRAY_LENGTH(prompt),
    };
}

static bool bench_open(struct bench *bench, enum lane_model model)
{
    fake_host_start(&bench->fake);
    return source_open(&bench->source, &bench->request, &bench->fake.host, model, &bench->error);
}

/* Leaves in `set` the scores of the first token, after every rule. */
static void bench_score(struct bench *bench, enum lane_model model, enum isa isa)
{
    struct error *error = &bench->error;
    struct rule_list rules = rule_list_active(&bench->settings, true);
    test_require(bench_open(bench, model), error);
    test_require(chain_open(&bench->chain, &rules, &bench->request, error), error);
    source_want(&bench->source, 1);
    fake_host_step(&bench->fake);

    struct sequence sequence;
    struct sequence_plan plan = {
        .request = &bench->request,
        .token_limit = 1,
        .rule_state_bytes = bench->chain.state_bytes,
    };
    sequence_init(&sequence, &plan);

    struct prediction prediction;
    bench->workspace = workspace_create(WIDE, isa);
    test_require(
        source_score(&bench->source, 0, bench->workspace, &bench->set, &prediction, error) &&
            chain_apply(&bench->chain, &sequence, &bench->set, error),
        error);
    sequence_free(&sequence);
}

static void bench_free(struct bench *bench)
{
    workspace_destroy(bench->workspace);
    source_close(&bench->source);
    chain_close(&bench->chain);
    settings_free(&bench->settings);
    fake_host_finish(&bench->fake);
}

/* `weights` are the exponentials of the scores. */
static void require_weights(const struct bench *bench, const double weights[SIZE])
{
    for (size_t i = 0; i < SIZE; i++) {
        double found = exp((double)bench->set.scores[i]);
        assert_true(fabs(found - weights[i]) <= 1e-5 * weights[i]);
    }
}

static void require_draws(struct fake_host *fake, const char *settings_json,
                          const double weights[SIZE])
{
    double total = weights[0] + weights[1] + weights[2] + weights[3];
    double distribution[SIZE];
    for (size_t i = 0; i < SIZE; i++) {
        distribution[i] = weights[i] / total;
    }

    size_t counts[SIZE] = {0};
    for (uint32_t sample = 0; sample < DRAWS; sample++) {
        struct fake_run run;
        fake_run(&run, fake, settings_json, prompt, ARRAY_LENGTH(prompt), sample);
        test_require(run.state == DECODER_FINISHED, &run.error);
        assert_true(fabs(run.output.logprob - log(expert[0][run.output.ids[0]])) < 1e-5);
        counts[run.output.ids[0]]++;
        fake_run_free(&run);
    }
    assert_true(chi_square_fits(counts, distribution, SIZE));
}

/* The target's source and a draft's give these weights, and whole decoders draw from them. */
static void require_distribution(const char *members, const double weights[SIZE])
{
    char *json = memory_format("{'max_tokens': 1, %s}", members);
    const enum lane_model models[] = {LANE_TARGET, LANE_DRAFT};

    for (size_t i = 0; i < ARRAY_LENGTH(models); i++) {
        struct bench bench;
        bench_init(&bench, json);
        bench_score(&bench, models[i], isa_best());
        require_weights(&bench, weights);
        source_close(&bench.source);

        if (models[i] == LANE_TARGET) {
            require_draws(&bench.fake, json, weights);
        }
        bench_free(&bench);
    }
    free(json);
}

static void guidance_starts_from_the_last_token(void **state)
{
    (void)state;
    require_distribution("'guidance_scale': 2", (double[]){0.25 / 0.7, 0.9, 0.256, 0.016});
    require_distribution("'guidance_scale': 0", expert[1]);
}

static void guidance_steers_away_from_a_negative_prompt(void **state)
{
    (void)state;
    struct bench bench;
    bench_init(&bench, "{'guidance_scale': 2}");
    bench.request.negative_prompt = negative;
    bench.request.negative_prompt_count = ARRAY_LENGTH(negative);

    bench_score(&bench, LANE_TARGET, isa_best());
    require_weights(&bench, (double[]){2.5, 0.15, 0.256, 0.008});
    assert_int_equal(source_output_limit(&bench.source), CONTEXT - ARRAY_LENGTH(negative));
    assert_true(source_needs_normalising(&bench.source));
    bench_free(&bench);
}

static void a_scale_of_one_opens_no_second_lane(void **state)
{
    (void)state;
    struct bench bench;
    bench_init(&bench, "{'guidance_scale': 1}");
    test_require(bench_open(&bench, LANE_TARGET), &bench.error);
    assert_int_equal(bench.fake.open_lane_count, 1);
    bench_free(&bench);
}

#define SCALED "'amateur_model': 'small'"
#define RATIO SCALED ", 'contrastive_form': 'ratio'"

static void contrast_has_two_forms(void **state)
{
    (void)state;
    require_distribution(RATIO, (double[]){0.5 / 0.6, 3, 0.16 / 0.29, 0});
    require_distribution(RATIO ", 'contrastive_alpha': 0",
                         (double[]){0.5 / 0.6, 3, 0.16 / 0.29, 4});
    require_distribution(RATIO ", 'contrastive_alpha': 1", (double[]){0.5 / 0.6, 0, 0, 0});
    require_distribution(
        SCALED, (double[]){sqrt(0.125 / 0.6), sqrt(0.027 / 0.1), sqrt(0.004096 / 0.29), 0});
    require_distribution(SCALED ", 'contrastive_beta': 1",
                         (double[]){0.25 / 0.6, 0.9, 0.0256 / 0.29, 0});
}

static void the_amateur_can_be_weakened(void **state)
{
    (void)state;
    const double squares = 0.36 + 0.01 + 0.0841 + 0.0001;
    require_distribution(
        RATIO ", 'amateur_temperature': 0.5",
        (double[]){0.5 * squares / 0.36, 0.3 * squares / 0.01, 0.16 * squares / 0.0841, 0});
    require_distribution(RATIO ", 'amateur_context': 'last_token'",
                         (double[]){5, 0.3 / 0.7, 1.6, 0});
}

static void the_expert_is_guided_first(void **state)
{
    (void)state;
    const double total = 0.25 / 0.7 + 0.9 + 0.256 + 0.016;

    /* The cut is at 0.3 × 0.9, which the guided 0.256 misses; unguided, that token would pass. */
    require_distribution(RATIO ", 'guidance_scale': 2, 'contrastive_alpha': 0.3",
                         (double[]){0.25 / 0.7 / total / 0.6, 0.9 / total / 0.1, 0, 0});
}

static void the_cut_looks_past_banned_tokens(void **state)
{
    (void)state;
    require_distribution(RATIO ", 'bad_words': 'a'", (double[]){0, 3, 0.16 / 0.29, 4});
    require_distribution(RATIO ", 'no_repeat_ngram_size': 1, 'contrastive_alpha': 1",
                         (double[]){0, 0, 0.16 / 0.29, 0});
}

static void only_the_ratio_is_summed_as_it_is(void **state)
{
    (void)state;
    const char *const cases[] = {"{" RATIO "}", "{" SCALED "}", "{}"};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct bench bench;
        bench_init(&bench, cases[i]);
        test_require(bench_open(&bench, LANE_TARGET), &bench.error);
        assert_int_equal(source_needs_normalising(&bench.source), i > 0);
        bench_free(&bench);
    }
}

static void impossible_tokens_keep_the_scores_finite(void **state)
{
    (void)state;
    static const double sparse_expert[] = {0.6, 0.4, 0, 0};
    static const double sparse_amateur[] = {0.5, 0, 0.5, 0};

    struct bench bench;
    bench_init(&bench, "{" RATIO ", 'contrastive_alpha': 0}");
    bench.fake.models[LANE_TARGET].context = sparse_expert;
    bench.fake.models[LANE_AMATEUR].context = sparse_amateur;
    bench_score(&bench, LANE_TARGET, isa_best());

    assert_int_equal(candidates_argmax(&bench.set), 1);
    assert_true(bench.set.scores[2] == -INFINITY && bench.set.scores[3] == -INFINITY);
    bench_free(&bench);
}

static void no_lane_gets_an_id_that_its_model_lacks(void **state)
{
    (void)state;
    struct bench bench;
    bench_init(&bench, "{}");
    bench.fake.models[LANE_DRAFT].shape.vocabulary_size = SIZE - 1;
    test_require(bench_open(&bench, LANE_DRAFT), &bench.error);
    source_append(&bench.source, SIZE - 1);
    assert_true(bench.source.lanes[0].lane->tokens.ids[ARRAY_LENGTH(prompt)] < SIZE - 1);
    bench_free(&bench);

    bench_init(&bench, "{" SCALED "}");
    bench.fake.models[LANE_AMATEUR].shape.vocabulary_size = 1;
    assert_false(bench_open(&bench, LANE_TARGET));
    assert_int_equal(bench.error.code, ERROR_BAD_TOKEN);
    bench_free(&bench);
}

static void random_logits(const struct fake_model *model, const token_id *tokens, size_t count,
                          float *out)
{
    uint64_t seed = model->shape.vocabulary_size + count + (uint64_t)tokens[0];
    for (size_t i = 0; i < model->shape.vocabulary_size; i++) {
        out[i] = 8 * test_random_float(&seed);
    }
}

static void every_instruction_set_gives_the_same_bits(void **state)
{
    (void)state;
    float first[WIDE - 2];

    for (enum isa isa = ISA_PORTABLE; isa < ISA_COUNT; isa = isa_next(isa)) {
        struct bench bench;
        bench_init(&bench, "{" SCALED ", 'guidance_scale': 1.7, 'amateur_temperature': 0.7, "
                           "'contrastive_alpha': 1e-5}");
        bench.fake.models[LANE_TARGET].logits = random_logits;
        bench.fake.models[LANE_TARGET].shape.vocabulary_size = WIDE;
        bench.fake.models[LANE_AMATEUR].logits = random_logits;
        bench.fake.models[LANE_AMATEUR].shape.vocabulary_size = ARRAY_LENGTH(first);
        bench_score(&bench, LANE_TARGET, isa);

        assert_int_equal(bench.set.count, ARRAY_LENGTH(first));
        if (isa == ISA_PORTABLE) {
            memcpy(first, bench.set.scores, sizeof first);
        }
        assert_memory_equal(first, bench.set.scores, sizeof first);
        bench_free(&bench);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(guidance_starts_from_the_last_token),
        cmocka_unit_test(guidance_steers_away_from_a_negative_prompt),
        cmocka_unit_test(a_scale_of_one_opens_no_second_lane),
        cmocka_unit_test(contrast_has_two_forms),
        cmocka_unit_test(the_amateur_can_be_weakened),
        cmocka_unit_test(the_expert_is_guided_first),
        cmocka_unit_test(the_cut_looks_past_banned_tokens),
        cmocka_unit_test(only_the_ratio_is_summed_as_it_is),
        cmocka_unit_test(impossible_tokens_keep_the_scores_finite),
        cmocka_unit_test(no_lane_gets_an_id_that_its_model_lacks),
        cmocka_unit_test(every_instruction_set_gives_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
