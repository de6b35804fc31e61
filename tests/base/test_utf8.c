#include "tests/support/test.h"

#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

#define MARK "\xEF\xBF\xBD"

/* What Python's bytes.decode("utf-8", "replace") gives. */
static void each_maximal_ill_formed_part_becomes_one_mark(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"x\xE6\xAD\xA3", "x\xE6\xAD\xA3"},
        {"x\xE6\xAD", "x" MARK},
        {"\xF0\x9F\x98y", MARK "y"},
        {"\xF0\x9F\xF0\x9F", MARK MARK},
        {"\x80\x80", MARK MARK},
        {"\xC0\xAF", MARK MARK},
        {"\xE0\x80\xAF", MARK MARK MARK},
        {"\xED\xA0\x80", MARK MARK MARK},
        {"\xF4\x90\x80\x80", MARK MARK MARK MARK},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct buffer repaired = {0};
        utf8_append_repaired(&repaired, cases[i][0], strlen(cases[i][0]));
        assert_string_equal(repaired.data, cases[i][1]);
        buffer_free(&repaired);
    }
}

static void characters_of_every_length_are_written_and_read_both_ways(void **state)
{
    (void)state;
    const int32_t characters[] = {'a', 0xE9, 0, 0x6B63, 0x1F600};
    const char encoded[] = "a\xC3\xA9\0\xE6\xAD\xA3\xF0\x9F\x98\x80";

    struct buffer text = {0};
    size_t offset = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(characters); i++) {
        utf8_append_character(&text, characters[i]);
        assert_int_equal(utf8_next(encoded, &offset), characters[i]);
        assert_int_equal(offset, text.size);
    }
    assert_memory_equal(text.data, encoded, sizeof encoded);
    assert_int_equal(utf8_count(text.data, text.size), ARRAY_LENGTH(characters));

    for (size_t i = ARRAY_LENGTH(characters); i > 0; i--) {
        assert_int_equal(utf8_previous(encoded, &offset), characters[i - 1]);
    }
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_maximal_ill_formed_part_becomes_one_mark),
        cmocka_unit_test(characters_of_every_length_are_written_and_read_both_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
