/* The CPU's routers, on cases that are small enough to work out on paper. */
#include "tests/support/test.h"

#include <math.h>

#include "base/memory.h"
#include "tests/model/conformance/rig.h"

enum {
    EXPERTS = 6,
    MOST_CHOSEN = 3,
};

/* A logit is the logarithm of its odds, so a softmax gives odds / Σ odds, and a sigmoid gives
 * odds / (1 + odds). */
struct example {
    struct router router;
    float odds[EXPERTS];
    float biases[EXPERTS];
    float ids[MOST_CHOSEN];
    double weights[MOST_CHOSEN];
};

static const float *route(struct rig *rig, const struct example *example)
{
    struct router router = example->router;
    if (router.scoring == ROUTER_SIGMOID) {
        router.choice_bias = rig_vector(rig, example->biases, EXPERTS);
    }

    struct activations logits = rig_activations(rig, EXPERTS);
    struct activations routes = rig_activations(rig, 2 * router.chosen_count);
    logits.rows = 1;
    for (size_t id = 0; id < EXPERTS; id++) {
        logits.data[id] = logf(example->odds[id]);
    }

    rig_begin(rig, 0, 1);
    rig->op->route(rig->backend, &router, &logits, &routes);
    return rig_read(rig, &routes);
}

static void check(struct example example)
{
    struct rig *rig = rig_open_native(ISA_PORTABLE, 1);
    const float *got = route(rig, &example);
    size_t count = example.router.chosen_count;

    assert_memory_equal(got, example.ids, count * sizeof *got);
    for (size_t i = 0; i < count; i++) {
        rig_require_near("a weight", i, got[count + i], example.weights[i], 1e-6);
    }
    rig_close(rig);
}

static void a_softmax_is_over_all_experts_unless_it_is_renormalised(void **state)
{
    (void)state;
    check((struct example){{ROUTER_SOFTMAX, 2, .scale = 1},
                           .odds = {1, 6, 2, 1, 9, 1},
                           .ids = {4, 1},
                           .weights = {0.45, 0.3}});
    check((struct example){{ROUTER_SOFTMAX, 2, .renormalises = true, .scale = 2},
                           .odds = {1, 6, 2, 1, 9, 1},
                           .ids = {4, 1},
                           .weights = {1.2, 0.8}});
}

static void ties_go_to_the_lower_id(void **state)
{
    (void)state;
    check((struct example){{ROUTER_SOFTMAX, 3, .scale = 1},
                           .odds = {1, 2, 2, 1, 2, 2},
                           .ids = {1, 2, 4},
                           .weights = {0.2, 0.2, 0.2}});
    check(
        (struct example){{ROUTER_SIGMOID, 2, .scale = 1, .group_count = 3, .chosen_group_count = 1},
                         .odds = {1, 1, 1, 3, 3, 1},
                         .ids = {3, 2},
                         .weights = {0.75, 0.5}});
}

static void a_bias_changes_the_choice_but_not_the_weights(void **state)
{
    (void)state;
    check((struct example){{ROUTER_SIGMOID, 2, .renormalises = true, .scale = 2.5F},
                           .odds = {1, 3, 9, 1, 1, 1},
                           .biases = {0, 0, -1, 0, 0.5F, 0},
                           .ids = {4, 1},
                           .weights = {1, 1.5}});
}

static void a_group_is_as_good_as_its_best_two(void **state)
{
    (void)state;
    /* The first group has the best expert and the higher total. All biased scores are below 0. */
    check(
        (struct example){{ROUTER_SIGMOID, 3, .scale = 1, .group_count = 2, .chosen_group_count = 1},
                         .odds = {9, 1, 1, 3, 0.25F, 4},
                         .biases = {-2, -2, -2, -2, -2, -2},
                         .ids = {5, 3, 4},
                         .weights = {0.8, 0.75, 0.2}});
}

static void a_row_of_nan_has_experts_and_stays_nan(void **state)
{
    (void)state;
    const struct router routers[] = {
        {ROUTER_SOFTMAX, 2, .scale = 1},
        {ROUTER_SIGMOID, 2, .scale = 1, .group_count = 3, .chosen_group_count = 2},
    };
    const float ids[] = {0, 1};

    struct rig *rig = rig_open_native(ISA_PORTABLE, 1);
    for (size_t i = 0; i < ARRAY_LENGTH(routers); i++) {
        const float *got =
            route(rig, &(struct example){routers[i], .odds = {NAN, NAN, NAN, NAN, NAN, NAN}});
        assert_memory_equal(got, ids, sizeof ids);
        assert_true(isnan(got[2]) && isnan(got[3]));
    }
    rig_close(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_softmax_is_over_all_experts_unless_it_is_renormalised),
        cmocka_unit_test(ties_go_to_the_lower_id),
        cmocka_unit_test(a_bias_changes_the_choice_but_not_the_weights),
        cmocka_unit_test(a_group_is_as_good_as_its_best_two),
        cmocka_unit_test(a_row_of_nan_has_experts_and_stays_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
