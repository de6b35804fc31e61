#include <math.h>

#include "base/bounds.h"
#include "decoding/kernels/kernels.h"
#include "tests/decoding/fake_host.h"
#include "tests/support/test.h"

enum {
    SIZE = 4,
    FILLER = 3,
    CONTEXT = 200,
    LONGEST_VECTOR = 100,
};

static const char *const pieces[SIZE] = {"a", "b", "c", "."};
static const double distribution[SIZE] = {0.5, 0.3, 0.15, 0.05};

static void same_distribution(const struct fake_model *model, const token_id *tokens, size_t count,
                              float *out)
{
    (void)model;
    (void)tokens;
    (void)count;
    for (size_t i = 0; i < SIZE; i++) {
        out[i] = (float)log(distribution[i]);
    }
}

/* The cosine is 1 between equal tokens and otherwise 0; the lengths all differ. */
static void one_hot(const struct fake_model *model, const token_id *tokens, size_t count,
                    float *out)
{
    (void)model;
    for (token_id id = 0; id < SIZE; id++) {
        out[id] = id == tokens[count - 1] ? (float)count : 0;
    }
}

/* The prompt is `count` fillers, but for an "a" at `position`, if that is inside it. */
static void require_text(const char *settings, size_t count, size_t position, const char *text)
{
    struct fake_host fake = {.pieces = pieces, .piece_count = SIZE};
    fake.models[LANE_TARGET] = (struct fake_model){
        .shape = {.vocabulary_size = SIZE, .hidden_size = SIZE, .context_length = CONTEXT},
        .logits = same_distribution,
        .hidden = one_hot,
    };
    fake_host_start(&fake);

    token_id prompt[CONTEXT];
    for (size_t i = 0; i < count; i++) {
        prompt[i] = i == position ? 0 : FILLER;
    }

    struct fake_run run;
    fake_run(&run, &fake, settings, prompt, count, 0);
    test_require(run.state == DECODER_FINISHED, &run.error);
    assert_string_equal(run.output.text, text);
    assert_int_equal(fake.step_count, size_divide_up(count, LANE_MAX_WANTED) + run.output.count);

    double logprob = 0;
    for (size_t i = 0; i < run.output.count; i++) {
        logprob += log(distribution[run.output.ids[i]]);
    }
    assert_float_equal(run.output.logprob, logprob, 1e-5);

    fake_run_free(&run);
    fake_host_finish(&fake);
}

/* A second a scores (1 - α) × 0.5 - α, and a first b (1 - α) × 0.3: they cross at α = 1/6. */
static void likeness_is_weighed_against_probability(void **state)
{
    (void)state;
    require_text("{'penalty_alpha': 0.16, 'top_k': 2, 'max_tokens': 3}", 1, 1, "aaa");
    require_text("{'penalty_alpha': 0.17, 'top_k': 2, 'max_tokens': 3}", 1, 1, "aba");
    require_text("{'penalty_alpha': 0.6, 'top_k': 64, 'max_tokens': 4}", 1, 1, "abca");
    require_text("{'penalty_alpha': 0.6, 'top_k': 3, 'stop': 'bc', 'temperature': 0}", 1, 1, "a");
}

static void every_position_of_the_prompt_counts(void **state)
{
    (void)state;
    const char *settings = "{'penalty_alpha': 0.6, 'top_k': 3, 'max_tokens': 2}";
    for (size_t position = 0; position < 130; position++) {
        require_text(settings, 130, position, "bc");
    }
    require_text(settings, 128, 128, "ab");
    require_text(settings, CONTEXT - 1, CONTEXT, "a");
}

static void dot_products_have_the_same_bits_everywhere(void **state)
{
    (void)state;
    uint64_t random = 1;
    float a[LONGEST_VECTOR];
    float b[LONGEST_VECTOR];
    double exact = 0;

    for (size_t count = 1; count <= LONGEST_VECTOR; count++) {
        a[count - 1] = test_random_float(&random);
        b[count - 1] = test_random_float(&random);
        exact += (double)a[count - 1] * b[count - 1];

        float portable = score_kernels_for(ISA_PORTABLE)->dot(a, b, count);
        assert_float_equal(portable, exact, 1e-5);
        for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
            if (isa_is_supported(isa)) {
                float product = score_kernels_for(isa)->dot(a, b, count);
                assert_memory_equal(&product, &portable, sizeof product);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(likeness_is_weighed_against_probability),
        cmocka_unit_test(every_position_of_the_prompt_counts),
        cmocka_unit_test(dot_products_have_the_same_bits_everywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
