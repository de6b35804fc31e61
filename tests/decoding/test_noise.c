#include <Random123/philox.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/candidates.h"
#include "decoding/decoder.h"
#include "tests/decoding/chi_square.h"
#include "tests/support/test.h"

static uint32_t reference_bits(const struct noise *noise, uint32_t id)
{
    uint64_t low = noise->stream.low;
    uint64_t high = noise->stream.high;
    philox4x32_key_t key = {{(uint32_t)low, (uint32_t)(low >> 32)}};
    philox4x32_ctr_t counter = {
        {id / 64 * 16 + id % 16, noise->position, (uint32_t)high, (uint32_t)(high >> 32)}};
    return philox4x32(counter, key).v[id % 64 / 16];
}

/* Every token gets its noise, from libm. */
static token_id reference_sample(const float *scores, size_t size, const struct noise *noise)
{
    token_id winner = 0;
    double lead = -INFINITY;
    for (uint32_t id = 0; id < size; id++) {
        double v = (reference_bits(noise, id) + 0.5) / 4294967296.0;
        double value = scores[id] - log(-log1p(-v));
        if (value > lead) {
            lead = value;
            winner = (token_id)id;
        }
    }
    return winner;
}

/* From Random123's kat_vectors. */
static void test_known_answers(void **state)
{
    (void)state;
    const struct {
        uint32_t counter;
        struct noise noise;
        uint32_t words[4];
    } answers[] = {
        {0, {{0, 0}, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {UINT32_MAX,
         {{UINT64_MAX, UINT64_MAX}, UINT32_MAX},
         {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {0x243f6a88,
         {{0x299f31d0a4093822, 0x0370734413198a2e}, 0x85a308d3},
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };

    for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
        for (size_t i = 0; isa_is_supported(isa) && i < ARRAY_LENGTH(answers); i++) {
            uint32_t bits[NOISE_BLOCK];
            score_kernels_for(isa)->random_bits(&answers[i].noise, answers[i].counter / 16, bits);
            for (size_t word = 0; word < 4; word++) {
                assert_int_equal(bits[word * 16 + answers[i].counter % 16], answers[i].words[word]);
            }
        }
    }
}

static void test_noise_is_finite_at_both_ends(void **state)
{
    (void)state;
    assert_true(fabs(noise_gumbel(0) - 33 * log(2)) < 1e-9);
    assert_true(fabs(noise_gumbel(UINT32_MAX) + log(33 * log(2))) < 1e-9);
    assert_true(noise_gumbel(0) < noise_highest);
    assert_true(noise_gumbel(UINT32_MAX) > noise_lowest);
}

static void test_shortcuts_never_change_the_winner(void **state)
{
    (void)state;
    uint64_t random = 3;
    float scores[3000];

    for (uint32_t trial = 0; trial < 1000; trial++) {
        size_t size = 1 + test_random(&random) % (trial % 4 == 0 ? ARRAY_LENGTH(scores) : 100);
        float spread = (float)(trial % 7 * (trial % 7));
        float offset = trial % 5 == 0 ? -1e6F : 100;
        for (size_t i = 0; i < size; i++) {
            bool dropped = i + 1 < size && test_random(&random) % 3 == 0;
            scores[i] = dropped ? -INFINITY : offset + spread * test_random_float(&random);
        }

        struct noise noise = {.position = trial};
        noise.stream.low = test_random(&random);
        noise.stream.high = test_random(&random);
        token_id expected = reference_sample(scores, size, &noise);

        for (enum isa isa = 0; isa < ISA_COUNT; isa++) {
            if (isa_is_supported(isa)) {
                struct candidates set;
                struct workspace *workspace = workspace_create(size, isa);
                candidates_load(&set, workspace, scores, size, 0);
                candidates_refresh(&set);
                assert_int_equal(candidates_sample(&set, &noise), expected);
                workspace_destroy(workspace);
            }
        }
    }
}

/* One token has half of the mass, and 150,000 share the rest. */
static void test_a_long_tail_gets_its_share(void **state)
{
    (void)state;
    const size_t size = 150001;
    float *scores = memory_allocate(size, sizeof *scores);
    double *distribution = memory_allocate(size, sizeof *distribution);
    size_t *counts = memory_allocate(size, sizeof *counts);
    for (size_t i = 0; i < size; i++) {
        distribution[i] = i == 0 ? 0.5 : 0.5 / (double)(size - 1);
        scores[i] = (float)log(distribution[i]);
    }

    struct candidates set;
    struct workspace *workspace = workspace_create(size, isa_best());
    candidates_load(&set, workspace, scores, size, scores[0]);
    for (uint32_t position = 0; position < 2000; position++) {
        struct noise noise = {decoder_stream(0, NULL, 0, 0), position};
        counts[candidates_sample(&set, &noise)]++;
    }

    assert_true(chi_square_fits(counts, distribution, size));
    assert_true(chi_square_fits((size_t[]){counts[0], 2000 - counts[0]}, (double[]){0.5, 0.5}, 2));

    workspace_destroy(workspace);
    free(scores);
    free(distribution);
    free(counts);
}

static void test_streams_differ_by_seed_id_and_sample(void **state)
{
    (void)state;
    const struct hash streams[] = {
        decoder_stream(0, "a", 1, 0), decoder_stream(1, "a", 1, 0), decoder_stream(0, "b", 1, 0),
        decoder_stream(0, "a", 1, 1), decoder_stream(0, "", 0, 0),  decoder_stream(0, NULL, 0, 0),
    };

    for (size_t i = 0; i < ARRAY_LENGTH(streams); i++) {
        for (size_t j = 0; j < i; j++) {
            assert_false(hash_equal(streams[i], streams[j]));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_known_answers),
        cmocka_unit_test(test_noise_is_finite_at_both_ends),
        cmocka_unit_test(test_shortcuts_never_change_the_winner),
        cmocka_unit_test(test_a_long_tail_gets_its_share),
        cmocka_unit_test(test_streams_differ_by_seed_id_and_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
