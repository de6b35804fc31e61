#include "tests/support/test.h"

#include "base/log.h"

static void text_can_neither_end_a_line_nor_drive_a_terminal(void **state)
{
    (void)state;
    struct buffer line = {0};

    log_append_escaped(&line, "caf\xc3\xa9\n\t\r\x1b[2J \xc2\x9b \xe2\x80\xa8 \xe6\xad");
    assert_string_equal(line.data,
                        "caf\xc3\xa9\\n\\t\\x0d\\x1b[2J \\xc2\\x9b \\xe2\\x80\\xa8 \\xe6\\xad");
    buffer_free(&line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_can_neither_end_a_line_nor_drive_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
