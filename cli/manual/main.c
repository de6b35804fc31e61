/* The build's writer of the man page and the bash completion:
 *
 *     write_manual man|completion TEMPLATE
 *
 * It prints the template, with what the tables of commands and settings say in place of its mark.
 */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/manual/completion.h"
#include "cli/manual/man_page.h"

enum {
    TEMPLATE_LIMIT_BYTES = 1 << 20
};

static const char mark[] = "# @TABLES@\n";

static bool print_template(const char *text, void (*print_tables)(FILE *stream),
                           struct error *error)
{
    const char *place = strstr(text, mark);
    if (!place) {
        return error_set(error, ERROR_BAD_INPUT, "the template has no place for the tables");
    }

    fwrite(text, 1, (size_t)(place - text), stdout);
    print_tables(stdout);
    fputs(place + strlen(mark), stdout);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        return error_set_errno(error, "writing to standard output");
    }
    return true;
}

int main(int argc, char **argv)
{
    bool is_man = argc == 3 && strcmp(argv[1], "man") == 0;
    bool is_completion = argc == 3 && strcmp(argv[1], "completion") == 0;
    if (!is_man && !is_completion) {
        fputs("usage: write_manual man|completion TEMPLATE\n", stderr);
        return STATUS_BAD_USAGE;
    }

    struct error error = {0};
    struct buffer text = {0};
    bool ok =
        file_read(argv[2], TEMPLATE_LIMIT_BYTES, &text, &error) &&
        print_template(buffer_string(&text), is_man ? man_page_print : completion_print, &error);

    buffer_free(&text);
    return ok ? STATUS_DONE : command_fail(&error);
}
