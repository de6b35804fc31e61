#include <string.h>

#include "base/memory.h"
#include "base/suggest.h"
#include "tests/support/test.h"

static const char *nearest(const char *typed)
{
    const char *const names[] = {"n", "seed", "top_k", "top_p", "temperature", "max_tokens"};
    struct suggestion suggestion = suggest_start(typed);
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        suggest_offer(&suggestion, names[i]);
    }
    return suggestion.nearest;
}

static void test_near_names(void **state)
{
    (void)state;
    assert_string_equal(nearest("temprature"), "temperature");
    assert_string_equal(nearest("temp"), "temperature");
    assert_string_equal(nearest("TOP-P"), "top_p");
    assert_string_equal(nearest("sede"), "seed");
    assert_string_equal(nearest("max_new_tokens"), "max_tokens");
    assert_string_equal(nearest("top_x"), "top_k");
}

static void test_far_names(void **state)
{
    (void)state;
    char long_name[500] = {0};
    memset(long_name, 'n', sizeof long_name - 1);

    assert_null(nearest(""));
    assert_null(nearest("x"));
    assert_null(nearest("banana"));
    assert_null(nearest(long_name));
}

static void test_messages(void **state)
{
    (void)state;
    struct error error;
    struct suggestion suggestion = suggest_start("rnu");
    assert_false(suggest_fail(&suggestion, "command", ERROR_BAD_INPUT, &error));
    assert_string_equal(error.message, "unknown command \"rnu\"");

    suggest_offer(&suggestion, "run");
    assert_false(suggest_fail(&suggestion, "command", ERROR_BAD_INPUT, &error));
    assert_string_equal(error.message, "unknown command \"rnu\"; did you mean \"run\"?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_near_names),
        cmocka_unit_test(test_far_names),
        cmocka_unit_test(test_messages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
