#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/candidates.h"
#include "tests/decoding/chi_square.h"
#include "tests/decoding/distributions.h"
#include "tests/support/test.h"

enum {
    LONG_TAIL = 150000
};

static const double three[] = {0.6, 0.3, 0.1};
static const double five[] = {0.35, 0.25, 0.15, 0.13, 0.12};

static void test_worked_values(void **state)
{
    (void)state;
    const double warm[] = {0.472734, 0.334273, 0.192993};
    const double top_three[] = {0.466667, 0.333333, 0.2, 0, 0};

    distribution_require("{}", three, three, 3);
    distribution_require("{'temperature': 2}", three, warm, 3);
    distribution_require("{'top_p': 0.8}", three, (double[]){2.0 / 3, 1.0 / 3, 0}, 3);
    distribution_require("{'temperature': 2, 'top_p': 0.85}", three, warm, 3);
    distribution_require("{'top_k': 3}", five, top_three, 5);
    distribution_require("{'top_p': 0.7}", five, top_three, 5);
    distribution_require("{'top_k': 3, 'top_p': 0.7}", five,
                         (double[]){7.0 / 12, 5.0 / 12, 0, 0, 0}, 5);
}

static void test_ties_go_to_the_lower_id(void **state)
{
    (void)state;
    const double flat[] = {0.25, 0.25, 0, 0.25, 0.25};

    distribution_require("{'temperature': 0}", flat, (double[]){1, 0, 0, 0, 0}, 5);
    distribution_require("{'top_p': 0.5}", flat, (double[]){0.5, 0.5, 0, 0, 0}, 5);
    distribution_require("{'top_k': 3}", flat, (double[]){1.0 / 3, 1.0 / 3, 0, 1.0 / 3, 0}, 5);
}

static void test_extreme_values(void **state)
{
    (void)state;
    const double first[] = {1, 0, 0};

    distribution_require("{'temperature': 1e-320}", three, first, 3);
    distribution_require("{'top_p': 1e-320}", three, first, 3);
    distribution_require("{'top_k': 1000000000}", three, three, 3);
    distribution_require("{'top_k': 2}", first, first, 3);
}

static void test_chi_square_tells_distributions_apart(void **state)
{
    (void)state;
    assert_true(chi_square_fits((size_t[]){2390, 1215, 395}, three, 3));
    assert_false(chi_square_fits((size_t[]){2240, 1300, 460}, three, 3));
    assert_false(chi_square_fits((size_t[]){3999, 1}, (double[]){1, 0}, 2));
}

struct ranked {
    float logit;
    size_t id;
};

static int compare_ranks(const void *a, const void *b)
{
    const struct ranked *left = a;
    const struct ranked *right = b;
    if (left->logit != right->logit) {
        return left->logit > right->logit ? -1 : 1;
    }
    return left->id < right->id ? -1 : 1;
}

static struct ranked *rank(const float *logits, size_t size)
{
    struct ranked *ranks = memory_allocate(size, sizeof *ranks);
    for (size_t i = 0; i < size; i++) {
        ranks[i] = (struct ranked){logits[i], i};
    }
    qsort(ranks, size, sizeof *ranks, compare_ranks);
    return ranks;
}

/* How many of the best `k` it takes to reach `p` of their mass. */
static size_t reference_count(const struct ranked *ranks, size_t k, double p)
{
    double total = 0;
    for (size_t i = 0; i < k; i++) {
        total += exp((double)ranks[i].logit);
    }

    size_t count = 0;
    double mass = 0;
    while (count < k && isfinite(ranks[count].logit) && (p >= 1 || mass < p * total)) {
        mass += exp((double)ranks[count++].logit);
    }
    return count;
}

/* Weights are floats, so a boundary within rounding of `p` may fall on either side. */
static void require_kept_set(const float *logits, const struct ranked *ranks, size_t size, size_t k,
                             double p)
{
    char settings[80];
    snprintf(settings, sizeof settings, "{'top_k': %zu, 'top_p': %.17g}", k, p);
    double slack = p < 1 ? 2e-7 : 0;
    double *distribution = memory_allocate(size, sizeof *distribution);
    double *other = memory_allocate(size, sizeof *other);

    distribution_after_rules(settings, logits, size, ISA_PORTABLE, distribution);
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        kept += distribution[i] > 0;
    }
    assert_in_range(kept, reference_count(ranks, k, p - slack),
                    reference_count(ranks, k, p + slack));
    for (size_t i = 0; i < kept; i++) {
        assert_true(distribution[ranks[i].id] > 0);
    }

    for (enum isa isa = ISA_PORTABLE + 1; isa < ISA_COUNT; isa++) {
        if (isa_is_supported(isa)) {
            distribution_after_rules(settings, logits, size, isa, other);
            assert_memory_equal(distribution, other, size * sizeof *distribution);
        }
    }
    free(distribution);
    free(other);
}

static void test_kept_sets_of_small_distributions(void **state)
{
    (void)state;
    uint64_t random = 1;
    float logits[200];

    for (int trial = 0; trial < 600; trial++) {
        size_t size =
            distribution_random_logits(logits, ARRAY_LENGTH(logits), trial % 2 == 1, &random);
        struct ranked *ranks = rank(logits, size);
        size_t k = 1 + test_random(&random) % size;
        double p = 0.5 + 0.499 * test_random_float(&random);
        require_kept_set(logits, ranks, size, k, 1);
        require_kept_set(logits, ranks, size, size, p);
        require_kept_set(logits, ranks, size, k, p);
        free(ranks);
    }
}

/* Zipf's law in shuffled order, in steps of 1/16 so that thousands of tokens tie. */
static void test_kept_sets_of_a_long_tail(void **state)
{
    (void)state;
    uint64_t random = 2;
    float *logits = memory_allocate(LONG_TAIL, sizeof *logits);
    for (size_t i = 0; i < LONG_TAIL; i++) {
        double place = (double)(1 + test_random(&random) % LONG_TAIL);
        logits[i] = (float)(round(-1.1 * log(place) * 16) / 16 - 90);
    }

    struct ranked *ranks = rank(logits, LONG_TAIL);
    require_kept_set(logits, ranks, LONG_TAIL, LONG_TAIL, 0.5);
    require_kept_set(logits, ranks, LONG_TAIL, LONG_TAIL, 0.95);
    require_kept_set(logits, ranks, LONG_TAIL, LONG_TAIL, 0.9999);
    require_kept_set(logits, ranks, LONG_TAIL, 50, 1);
    require_kept_set(logits, ranks, LONG_TAIL, 100000, 0.9);

    struct candidates set;
    struct alternative top[100];
    struct workspace *workspace = workspace_create(LONG_TAIL, isa_best());
    candidates_load(&set, workspace, logits, LONG_TAIL, ranks[0].logit);
    assert_int_equal(candidates_top(&set, 100, top), 100);
    for (size_t i = 0; i < 100; i++) {
        assert_int_equal(top[i].id, ranks[i].id);
    }

    workspace_destroy(workspace);
    free(ranks);
    free(logits);
}

static void test_ranking_by_other_keys(void **state)
{
    (void)state;
    struct candidates set;
    struct workspace *workspace = workspace_create(3, isa_best());
    const float logits[] = {logf(0.6F), logf(0.3F), logf(0.1F)};
    candidates_load(&set, workspace, logits, 3, logits[0]);

    float keys[NOISE_BLOCK] = {1, 3, 2};
    candidates_keep_probability_by(&set, keys, 0.35);

    struct alternative top[5];
    assert_int_equal(candidates_top(&set, 5, top), 2);
    assert_int_equal(top[0].id, 1);
    assert_int_equal(top[1].id, 2);
    assert_true(set.best == logits[1]);
    workspace_destroy(workspace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_worked_values),
        cmocka_unit_test(test_ties_go_to_the_lower_id),
        cmocka_unit_test(test_extreme_values),
        cmocka_unit_test(test_chi_square_tells_distributions_apart),
        cmocka_unit_test(test_kept_sets_of_small_distributions),
        cmocka_unit_test(test_kept_sets_of_a_long_tail),
        cmocka_unit_test(test_ranking_by_other_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
