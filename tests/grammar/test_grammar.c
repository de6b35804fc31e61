#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "grammar/grammar.h"
#include "tests/grammar/recogniser.h"
#include "tests/grammar/verdict.h"
#include "tests/support/test.h"

static int create_builder(void **state)
{
    *state = grammar_builder_create();
    return 0;
}

static int free_builder(void **state)
{
    grammar_builder_free(*state);
    return 0;
}

static struct grammar *compile(const struct grammar_builder *builder, grammar_node root)
{
    struct error error;
    struct grammar *grammar = grammar_compile(builder, root, &error);
    test_require(grammar != NULL, &error);
    return grammar;
}

static void require_refusal(const struct grammar_builder *builder, grammar_node root,
                            const char *reason)
{
    struct error error;
    assert_null(grammar_compile(builder, root, &error));
    assert_int_equal(error.code, ERROR_BAD_SETTING);
    test_require_contains(error.message, reason);
}

static void characters_match_only_their_valid_encodings(void **state)
{
    const struct code_range ranges[] = {{0xD000, 0x10400}, {'b', 0x845}, {0x700, 0x9FF}};
    struct grammar *inside = compile(*state, grammar_characters(*state, ranges, 3, false));
    struct grammar *outside = compile(*state, grammar_characters(*state, ranges, 3, true));

    for (uint32_t point = 0; point <= 0x110100; point += point < 0x10500 ? 1 : 255) {
        char bytes[4];
        size_t size = sketch_encode(point, bytes);
        bool valid = (point < 0xD800 || point > 0xDFFF) && point <= 0x10FFFF;
        bool listed = (point >= 'b' && point <= 0x9FF) || (point >= 0xD000 && point <= 0x10400);
        assert_int_equal(grammar_match(inside, bytes, size) == GRAMMAR_ACCEPTED, valid && listed);
        assert_int_equal(grammar_match(outside, bytes, size) == GRAMMAR_ACCEPTED, valid && !listed);
    }

    const char *const malformed[] = {"\x80", "\xC0", "\xE0\x9F", "\xF0\x8F", "\xF4\x90", "\xF5"};
    for (size_t i = 0; i < ARRAY_LENGTH(malformed); i++) {
        size_t size = strlen(malformed[i]);
        assert_int_equal(grammar_match(inside, malformed[i], size), GRAMMAR_REJECTED);
        assert_int_equal(grammar_match(outside, malformed[i], size), GRAMMAR_REJECTED);
    }
    grammar_free(inside);
    grammar_free(outside);
}

static void large_counts_are_exact(void **state)
{
    grammar_node letter = grammar_string(*state, "a");
    struct grammar *grammar = compile(*state, grammar_repeat(*state, letter, 3000, 5000));
    char text[5001];
    memset(text, 'a', sizeof(text));

    assert_int_equal(grammar_match(grammar, text, 2999), GRAMMAR_PREFIX);
    assert_int_equal(grammar_match(grammar, text, 3000), GRAMMAR_ACCEPTED);
    assert_int_equal(grammar_match(grammar, text, 5000), GRAMMAR_ACCEPTED);
    assert_int_equal(grammar_match(grammar, text, 5001), GRAMMAR_REJECTED);
    grammar_free(grammar);
}

/* nest ::= "(" nest ")" | "(" nest "]" | "" has 2^n readings after n brackets. */
static void deep_ambiguity_stays_small(void **state)
{
    grammar_node nest = grammar_rule(*state, "nest");
    grammar_node round[] = {grammar_string(*state, "("), nest, grammar_string(*state, ")")};
    grammar_node square[] = {round[0], nest, grammar_string(*state, "]")};
    grammar_node ways[] = {grammar_sequence(*state, round, 3), grammar_sequence(*state, square, 3),
                           GRAMMAR_EMPTY};
    grammar_define(*state, nest, grammar_choice(*state, ways, 3));
    struct grammar *grammar = compile(*state, nest);

    size_t depth = 50000;
    char *text = memory_allocate(2 * depth, 1);
    for (size_t i = 0; i < depth; i++) {
        text[i] = '(';
        text[depth + i] = i % 3 == 0 ? ')' : ']';
    }
    assert_int_equal(grammar_match(grammar, text, 2 * depth - 1), GRAMMAR_PREFIX);
    assert_int_equal(grammar_match(grammar, text, 2 * depth), GRAMMAR_ACCEPTED);
    free(text);
    grammar_free(grammar);
}

static void unusable_rules_are_refused(void **state)
{
    grammar_node letter = grammar_string(*state, "a");
    grammar_node list = grammar_rule(*state, "list");
    require_refusal(*state, list, "rule \"list\" is not defined");

    grammar_node hidden[] = {grammar_repeat(*state, letter, 0, 1), list, letter};
    grammar_node ways[] = {letter, grammar_sequence(*state, hidden, 3)};
    grammar_define(*state, list, grammar_choice(*state, ways, 2));
    require_refusal(*state, list, "rule \"list\" is left-recursive");

    grammar_node endless[] = {letter, grammar_rule(*state, "endless")};
    grammar_define(*state, endless[1], grammar_sequence(*state, endless, 2));
    require_refusal(*state, endless[1], "no text can match");
}

static void limits_are_refused(void **state)
{
    grammar_node node = grammar_string(*state, "a");
    for (size_t depth = 1; depth < GRAMMAR_MAX_DEPTH; depth++) {
        node = grammar_repeat(*state, node, 0, 1);
    }
    struct grammar *deepest = compile(*state, node);
    assert_int_equal(grammar_match(deepest, "a", 1), GRAMMAR_ACCEPTED);
    grammar_free(deepest);
    require_refusal(*state, grammar_repeat(*state, node, 0, 1), "nested too deeply");

    require_refusal(*state, grammar_repeat(*state, node, 0, GRAMMAR_MAX_COUNT + 1), "1000001");

    char *text = memory_allocate(GRAMMAR_MAX_SIZE, 1);
    grammar_node literal = grammar_literal(*state, text, GRAMMAR_MAX_SIZE);
    grammar_define(*state, grammar_rule(*state, "late"), literal);
    require_refusal(*state, literal, "too large");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(characters_match_only_their_valid_encodings, create_builder,
                                        free_builder),
        cmocka_unit_test_setup_teardown(large_counts_are_exact, create_builder, free_builder),
        cmocka_unit_test_setup_teardown(deep_ambiguity_stays_small, create_builder, free_builder),
        cmocka_unit_test_setup_teardown(unusable_rules_are_refused, create_builder, free_builder),
        cmocka_unit_test_setup_teardown(limits_are_refused, create_builder, free_builder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
