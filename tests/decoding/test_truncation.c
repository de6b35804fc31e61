/* The filters that cut by probability or typicality, their order, and Mirostat. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tests/decoding/distributions.h"
#include "tests/decoding/rig.h"
#include "tests/support/test.h"

enum {
    LONG_TAIL = 150000,
    SETTINGS_BYTES = 128,
};

/* Its entropy is 0.898 nats, and the tokens' surprises are 0.387, 0.306 and 1.405 from that. */
static const double three[] = {0.6, 0.3, 0.1};
static const double first[] = {1, 0, 0};
static const double second[] = {0, 1, 0};
static const double top_two[] = {2.0 / 3, 1.0 / 3, 0};

static void test_worked_values(void **state)
{
    (void)state;
    distribution_require("{'min_p': 0.4}", three, top_two, 3);
    distribution_require("{'typical_p': 0.2}", three, second, 3);
    distribution_require("{'typical_p': 0.5}", three, top_two, 3);
    distribution_require("{'typical_band': 0.35}", three, second, 3);
    distribution_require("{'typical_band': 0.5}", three, top_two, 3);
    distribution_require("{'epsilon_cutoff': 0.2}", three, top_two, 3);
    distribution_require("{'epsilon_cutoff': 0.4}", three, first, 3);

    /* The floors are sqrt(0.4) exp(-0.898) = 0.258, and 0.09 itself. */
    distribution_require("{'eta_cutoff': 0.4}", three, top_two, 3);
    distribution_require("{'eta_cutoff': 0.09}", three, three, 3);
}

static void test_ties_and_lone_survivors(void **state)
{
    (void)state;
    const double flat[] = {0, 0.25, 0.25, 0.25, 0.25};
    const double lowest[] = {0, 1, 0, 0, 0};

    distribution_require("{'min_p': 1}", flat, flat, 5);
    distribution_require("{'epsilon_cutoff': 0.25}", flat, flat, 5);
    distribution_require("{'epsilon_cutoff': 1}", flat, lowest, 5);
    distribution_require("{'typical_p': 0.5}", flat, (double[]){0, 0.5, 0.5, 0, 0}, 5);
    distribution_require("{'typical_band': 1e-300}", flat, flat, 5);
    distribution_require("{'typical_band': 0.01}", three, second, 3);
    distribution_require("{'temperature': 0, 'typical_p': 0.2, 'eta_cutoff': 1, 'mirostat': 1}",
                         three, first, 3);
}

static void test_order(void **state)
{
    (void)state;
    distribution_require(
        "{'temperature': 2, 'top_p': 0.85, 'order': ['top_p', 'top_k', 'temperature']}", three,
        (double[]){0.585786, 0.414214, 0}, 3);

    const double peaked[] = {0.95, 0.045, 0.005};
    double total = cbrt(0.95) + cbrt(0.045) + cbrt(0.005);
    const double hot[] = {cbrt(0.95) / total, cbrt(0.045) / total, cbrt(0.005) / total};
    distribution_require("{'temperature': 3, 'min_p': 0.05}", peaked, hot, 3);
    distribution_require("{'temperature': 3, 'min_p': 0.05, 'order': ['min_p', 'temperature']}",
                         peaked, first, 3);
}

struct token {
    size_t id;
    double probability;
    double rank_key;
};

static int compare_tokens(const void *a, const void *b)
{
    const struct token *left = a;
    const struct token *right = b;
    if (left->rank_key != right->rank_key) {
        return left->rank_key < right->rank_key ? -1 : 1;
    }
    return left->id < right->id ? -1 : 1;
}

/* A softmax in double precision, sorted by surprise or by its distance from the entropy. */
struct ranking {
    struct token *tokens;
    size_t size;
    double entropy;
};

static struct ranking rank(const float *logits, size_t size, bool by_typicality)
{
    struct ranking distribution = {memory_allocate(size, sizeof *distribution.tokens), size, 0};
    double total = 0;
    for (size_t i = 0; i < size; i++) {
        total += exp((double)logits[i]);
    }

    for (size_t i = 0; i < size; i++) {
        double probability = exp((double)logits[i]) / total;
        distribution.tokens[i] = (struct token){i, probability, -log(probability)};
        distribution.entropy -= probability > 0 ? probability * log(probability) : 0;
    }
    for (size_t i = 0; by_typicality && i < size; i++) {
        distribution.tokens[i].rank_key =
            fabs(distribution.tokens[i].rank_key - distribution.entropy);
    }

    qsort(distribution.tokens, size, sizeof *distribution.tokens, compare_tokens);
    return distribution;
}

/* Each of these says how many of the ranked tokens a filter keeps. */

static size_t count_likely(const struct ranking *distribution, double floor)
{
    size_t count = 1;
    while (distribution->tokens[0].probability >= floor && count < distribution->size &&
           distribution->tokens[count].probability >= floor) {
        count++;
    }
    return count;
}

static size_t count_min_p(const struct ranking *distribution, double ratio)
{
    return count_likely(distribution, ratio * distribution->tokens[0].probability);
}

static size_t count_eta(const struct ranking *distribution, double epsilon)
{
    return count_likely(distribution, fmin(epsilon, sqrt(epsilon) * exp(-distribution->entropy)));
}

static size_t count_typical(const struct ranking *distribution, double wanted)
{
    size_t count = 0;
    double mass = 0;
    while (count < distribution->size && mass < wanted) {
        mass += distribution->tokens[count++].probability;
    }
    return count;
}

static size_t count_band(const struct ranking *distribution, double band)
{
    size_t count = 1;
    while (count < distribution->size && distribution->tokens[count].rank_key < band) {
        count++;
    }
    return count;
}

struct filter {
    const char *name;
    size_t (*count)(const struct ranking *distribution, double value);
    bool by_typicality;
    double long_tail_values[2];
};

static const struct filter filters[] = {
    {"min_p", count_min_p, false, {0.05, 2e-5}},
    {"epsilon_cutoff", count_likely, false, {3e-4, 1e-6}},
    {"eta_cutoff", count_eta, false, {2e-3, 1e-6}},
    {"typical_p", count_typical, true, {0.2, 0.95}},
    {"typical_band", count_band, true, {0.5, 6}},
};

static void require_kept_set(const struct filter *filter, double value, const float *logits,
                             const struct ranking *distribution)
{
    char settings[SETTINGS_BYTES];
    snprintf(settings, sizeof settings, "{'%s': %.17g}", filter->name, value);
    struct rig rig = {.vocabulary_size = distribution->size, .isa = ISA_PORTABLE};
    rig_open(&rig, settings);
    rig_apply(&rig, logits);

    /* Weights are floats, so a boundary within rounding may fall on either side. */
    size_t below = filter->count(distribution, value * (1 - 1e-6));
    size_t above = filter->count(distribution, value * (1 + 1e-6));
    size_t kept = rig_survivor_count(&rig);
    assert_in_range(kept, below < above ? below : above, below < above ? above : below);
    for (size_t i = 0; i < kept; i++) {
        assert_true(rig.set.scores[distribution->tokens[i].id] ==
                    logits[distribution->tokens[i].id]);
    }

    for (enum isa isa = ISA_PORTABLE + 1; isa < ISA_COUNT; isa++) {
        if (isa_is_supported(isa)) {
            struct rig other = {.vocabulary_size = distribution->size, .isa = isa};
            rig_open(&other, settings);
            rig_apply(&other, logits);
            assert_memory_equal(rig.set.scores, other.set.scores,
                                distribution->size * sizeof *logits);
            rig_close(&other);
        }
    }
    rig_close(&rig);
}

static void test_kept_sets_of_small_distributions(void **state)
{
    (void)state;
    uint64_t random = 3;
    float logits[200];

    for (size_t trial = 0; trial < 1500; trial++) {
        size_t size =
            distribution_random_logits(logits, ARRAY_LENGTH(logits), trial % 2 == 1, &random);
        const struct filter *filter = &filters[trial % ARRAY_LENGTH(filters)];
        struct ranking distribution = rank(logits, size, filter->by_typicality);
        double value = 0.5 + 0.499 * test_random_float(&random);
        require_kept_set(filter, value, logits, &distribution);
        require_kept_set(filter, value / 100, logits, &distribution);
        free(distribution.tokens);
    }
}

/* Zipf's law in shuffled order, far from zero as GPT-2's logits are. */
static void fill_zipf(float *logits, size_t size, double exponent, uint64_t *random)
{
    for (size_t i = 0; i < size; i++) {
        size_t other = test_random(random) % (i + 1);
        logits[i] = logits[other];
        logits[other] = (float)(-exponent * log((double)i + 1) - 90);
    }
}

static void test_kept_sets_of_a_long_tail(void **state)
{
    (void)state;
    uint64_t random = 4;
    float *logits = memory_allocate(LONG_TAIL, sizeof *logits);
    fill_zipf(logits, LONG_TAIL, 1.05, &random);
    struct ranking by_surprise = rank(logits, LONG_TAIL, false);
    struct ranking by_typicality = rank(logits, LONG_TAIL, true);

    for (size_t i = 0; i < ARRAY_LENGTH(filters); i++) {
        const struct ranking *distribution =
            filters[i].by_typicality ? &by_typicality : &by_surprise;
        require_kept_set(&filters[i], filters[i].long_tail_values[0], logits, distribution);
        require_kept_set(&filters[i], filters[i].long_tail_values[1], logits, distribution);
    }

    free(by_surprise.tokens);
    free(by_typicality.tokens);
    free(logits);
}

static void test_mirostat_first_token(void **state)
{
    (void)state;
    distribution_require("{'mirostat': 2, 'mirostat_tau': 1}", three, top_two, 3);
    distribution_require("{'mirostat': 2, 'mirostat_tau': 0.1}", three, first, 3);
    distribution_require("{'mirostat': 1, 'mirostat_tau': 100}", three, three, 3);

    /* With s = 1, k = 2^2.5 / ln 5 = 3.5. */
    const double zipf[] = {60.0 / 137, 30.0 / 137, 20.0 / 137, 15.0 / 137, 12.0 / 137};
    distribution_require("{'mirostat': 1, 'mirostat_tau': 1.25}", zipf,
                         (double[]){6.0 / 11, 3.0 / 11, 2.0 / 11, 0, 0}, 5);

    const double flat[] = {0.25, 0.25, 0.25, 0.25};
    distribution_require("{'mirostat': 1}", flat, flat, 4);
    distribution_require("{'mirostat': 1, 'mirostat_tau': 0.1}", flat, (double[]){1, 0, 0, 0}, 4);
}

/* The paper's formulas, as they stand. */
static size_t count_mirostat(const struct ranking *distribution, int version, double mu)
{
    if (version == 2) {
        return count_likely(distribution, exp2(-mu));
    }

    double products = 0;
    double squares = 0;
    for (size_t i = 1; i < 100; i++) {
        double t = log((double)(i + 1) / (double)i);
        products +=
            t * log(distribution->tokens[i - 1].probability / distribution->tokens[i].probability);
        squares += t * t;
    }

    double s = products / squares;
    double size = (double)distribution->size;
    return (size_t)fmin(size, fmax(1, pow((s - 1) * exp2(mu) / (1 - pow(size, 1 - s)), 1 / s)));
}

static double surprise_among(const struct ranking *distribution, size_t kept, const float *logits,
                             token_id id)
{
    double total = 0;
    for (size_t i = 0; i < kept; i++) {
        total += exp((double)logits[distribution->tokens[i].id]);
    }
    return -log2(exp((double)logits[id]) / total);
}

/* Follows mu beside the rule, on a new distribution at each step. Returns the mean surprise. */
static double follow_mirostat(int version, bool before, size_t size, uint32_t steps, enum isa isa)
{
    const double tau = 4;
    const double eta = 0.3;
    char settings[SETTINGS_BYTES];
    snprintf(settings, sizeof settings,
             "{'mirostat': %d, 'mirostat_tau': %g, 'mirostat_eta': %g, 'max_tokens': %u, "
             "'mirostat_surprise': '%s'}",
             version, tau, eta, steps, before ? "before" : "after");
    struct rig rig = {.vocabulary_size = size, .isa = isa};
    rig_open(&rig, settings);

    uint64_t random = 5;
    float *logits = memory_allocate(size, sizeof *logits);
    double mu = 2 * tau;
    double sum = 0;
    for (uint32_t step = 0; step < steps; step++) {
        fill_zipf(logits, size, 1.05 + 0.3 * test_random_float(&random), &random);
        struct ranking distribution = rank(logits, size, false);
        rig_apply(&rig, logits);
        size_t kept = count_mirostat(&distribution, version, mu);
        assert_int_equal(rig_survivor_count(&rig), kept);

        token_id id = candidates_sample(&rig.set, &(struct noise){rig.request.stream, step});
        rig_take(&rig, id);
        double surprise = surprise_among(&distribution, before ? size : kept, logits, id);
        mu -= eta * (surprise - tau);
        sum += surprise;
        free(distribution.tokens);
    }

    free(logits);
    rig_close(&rig);
    return sum / steps;
}

static void test_mirostat_trajectory(void **state)
{
    (void)state;
    for (int version = 1; version <= 2; version++) {
        for (int before = 0; before <= 1; before++) {
            double mean = follow_mirostat(version, before, 1000, 300, isa_best());
            assert_true(fabs(mean - 4) < 0.1);
            assert_true(follow_mirostat(version, before, 1000, 300, ISA_PORTABLE) == mean);
            follow_mirostat(version, before, LONG_TAIL, 4, isa_best());
        }
    }
}

static void test_a_copy_has_its_own_mu(void **state)
{
    (void)state;
    const float logits[] = {logf(0.6F), logf(0.3F), logf(0.1F)};
    struct rig rig = {.vocabulary_size = 3};
    rig_open(&rig, "{'mirostat': 2, 'mirostat_tau': 1, 'mirostat_eta': 2}");

    /* Token 1 surprises by log2 3 bits, so mu falls from 2 to 0.83. */
    struct sequence start;
    sequence_init(&start, &rig.plan);
    rig_apply(&rig, logits);
    sequence_copy(&start, &rig.sequence);
    rig_take(&rig, 1);
    rig_apply(&rig, logits);
    assert_int_equal(rig_survivor_count(&rig), 1);

    sequence_copy(&rig.sequence, &start);
    rig_apply(&rig, logits);
    assert_int_equal(rig_survivor_count(&rig), 2);

    sequence_free(&start);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_worked_values),
        cmocka_unit_test(test_ties_and_lone_survivors),
        cmocka_unit_test(test_order),
        cmocka_unit_test(test_kept_sets_of_small_distributions),
        cmocka_unit_test(test_kept_sets_of_a_long_tail),
        cmocka_unit_test(test_mirostat_first_token),
        cmocka_unit_test(test_mirostat_trajectory),
        cmocka_unit_test(test_a_copy_has_its_own_mu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
