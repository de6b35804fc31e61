#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/commands/registry.h"
#include "cli/display/terminal.h"
#include "cli/help.h"
#include "tests/support/test.h"

static void expect_written(void (*write)(FILE *, const char *, size_t), const char *text,
                           size_t size, const char *expected)
{
    char *written = NULL;
    size_t written_size = 0;
    FILE *stream = open_memstream(&written, &written_size);
    write(stream, text, size);
    fclose(stream);
    assert_string_equal(written, expected);
    free(written);
}

static void users_text_cannot_drive_the_terminal(void **state)
{
    (void)state;
    static const char text[] = "\xC3\xA9\x1b[2J\r\0\xC2\x9B\xFF\t\n";
    expect_written(terminal_write_text, text, sizeof text - 1,
                   "\xC3\xA9\\x1b[2J\\x0d\\x00\\x9b\xEF\xBF\xBD\t\n");
    expect_written(terminal_write_inline, "a\tb\n", 4, "a\\tb\\n");
}

/* Also fails for a flag that two of the command's groups declare. */
static void expect_flags_once(const struct flag_group *group, const char *help)
{
    struct known_flag flag;
    for (size_t i = 0; flag_group_at(group, i, &flag); i++) {
        /* The help of a long switch starts on the next line. */
        char *alone = memory_format("\n  %s\n", flag.spelling);
        char *entry = memory_format("\n  %s%s", flag.spelling, strstr(help, alone) ? "\n" : " ");
        free(alone);

        const char *found = strstr(help, entry);
        assert_non_null(found);
        assert_null(found ? strstr(found + 1, entry) : NULL);
        free(entry);
    }
}

static void every_command_has_help_with_its_flags_and_an_example(void **state)
{
    (void)state;
    assert_non_null(command_at(0));

    for (size_t i = 0; command_at(i); i++) {
        const struct command *command = command_at(i);
        char *help = NULL;
        size_t size = 0;
        FILE *stream = open_memstream(&help, &size);
        help_print_command(stream, command);
        fclose(stream);

        if (command->summary) {
            test_require_contains(help, "\nExample:\n");
            test_require_contains(command->example, command->name);
        }
        for (size_t g = 0; g < FLAG_GROUP_LIMIT && command->groups[g]; g++) {
            expect_flags_once(command->groups[g], help);
        }
        free(help);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(users_text_cannot_drive_the_terminal),
        cmocka_unit_test(every_command_has_help_with_its_flags_and_an_example),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
