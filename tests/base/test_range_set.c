#include "base/range_set.h"
#include "tests/support/test.h"

enum {
    UNIVERSE = 64,
    STEPS = 20000,
};

static struct range random_range(uint64_t *seed)
{
    uint64_t begin = test_random(seed) % UNIVERSE;
    uint64_t end = begin + test_random(seed) % 8;
    return (struct range){begin, end < UNIVERSE ? end : UNIVERSE};
}

static void check_members(const struct range_set *set, const bool *members)
{
    uint64_t size = 0;
    size_t runs = 0;
    for (size_t i = 0; i < UNIVERSE; i++) {
        assert_int_equal(range_set_contains(set, i), members[i]);
        size += members[i];
        runs += members[i] && (i == 0 || !members[i - 1]);
    }
    assert_int_equal(range_set_size(set), size);
    assert_int_equal(set->count, runs);
}

static void check_gap(const struct range_set *set, const bool *members, struct range within)
{
    uint64_t begin = within.begin;
    while (begin < within.end && members[begin]) {
        begin++;
    }
    uint64_t end = begin;
    while (end < within.end && !members[end]) {
        end++;
    }

    struct range gap = {begin, end};
    assert_int_equal(range_set_first_gap(set, within, &gap), begin < end);
    assert_int_equal(gap.begin, begin);
    assert_int_equal(gap.end, end);
}

static void check_run(const struct range_set *set, const bool *members, struct range within)
{
    struct range run = {within.begin, within.begin};
    bool is_found = range_set_first_run(set, within, &run);

    uint64_t begin = is_found ? run.begin : within.end;
    for (uint64_t i = within.begin; i < begin; i++) {
        assert_false(members[i]);
    }
    for (uint64_t i = run.begin; is_found && i < run.end; i++) {
        assert_true(members[i] && i >= within.begin && i < within.end);
    }
    assert_true(!is_found || run.end == within.end || !members[run.end]);
}

static void agrees_with_an_array_of_flags(void **state)
{
    (void)state;
    uint64_t seed = 1;
    bool members[UNIVERSE] = {0};
    struct range_set set = {0};
    struct range_set copy = {0};

    for (size_t step = 0; step < STEPS; step++) {
        struct range range = random_range(&seed);
        bool adds = test_random(&seed) % 2 == 0;
        (adds ? range_set_add : range_set_remove)(&set, range);
        for (uint64_t i = range.begin; i < range.end; i++) {
            members[i] = adds;
        }

        range_set_assign(&copy, &set);
        check_members(&copy, members);
        check_gap(&set, members, random_range(&seed));
        check_run(&set, members, random_range(&seed));
    }
    range_set_free(&set);
    range_set_free(&copy);
}

static void holds_the_largest_range(void **state)
{
    (void)state;
    struct range_set set = {0};
    range_set_add(&set, (struct range){0, UINT64_MAX});
    range_set_remove(&set, (struct range){5, 6});

    assert_int_equal(range_set_size(&set), UINT64_MAX - 1);
    assert_true(range_set_contains(&set, UINT64_MAX - 1));
    assert_false(range_set_contains(&set, UINT64_MAX));
    range_set_free(&set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_an_array_of_flags),
        cmocka_unit_test(holds_the_largest_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
