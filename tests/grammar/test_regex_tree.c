#include <string.h>

#include "base/memory.h"
#include "grammar/regex_tree.h"
#include "tests/support/test.h"

static void lengths_count_characters(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        enum regex_scope scope;
        struct regex_lengths expected;
    } cases[] = {
        {"", REGEX_WHOLE, {0, 0}},
        {"\xC3\xA9(ab|c){2,3}", REGEX_WHOLE, {3, 7}},
        {"a+", REGEX_WHOLE, {1, GRAMMAR_UNBOUNDED}},
        {"()*(a+){0}", REGEX_WHOLE, {0, 0}},
        {"(a{100000}){100000}", REGEX_WHOLE, {GRAMMAR_UNBOUNDED, GRAMMAR_UNBOUNDED}},
        {"^ab?$", REGEX_SEARCH, {1, 2}},
        {"^ab?", REGEX_SEARCH, {1, GRAMMAR_UNBOUNDED}},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct error error;
        struct regex_node *tree =
            regex_parse(cases[i].pattern, strlen(cases[i].pattern), cases[i].scope, &error);
        test_require(tree != NULL, &error);

        assert_int_equal(regex_lengths(tree).least, cases[i].expected.least);
        assert_int_equal(regex_lengths(tree).most, cases[i].expected.most);
        regex_free(tree);
    }
}

static void ill_formed_text_is_refused(void **state)
{
    (void)state;
    struct error error;

    assert_null(regex_parse("ab\xE9", 3, REGEX_WHOLE, &error));
    assert_string_equal(error.message, "column 3: the text is not UTF-8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_count_characters),
        cmocka_unit_test(ill_formed_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
