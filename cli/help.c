#include "cli/help.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cli/commands/registry.h"

enum {
    PAGE_COLUMNS = 100,
    FLAG_HELP_COLUMN = 28
};

/* Fills lines with the words of `text`. The cursor is at `indent`, and ends on a new line. */
static void print_wrapped(FILE *stream, const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > PAGE_COLUMNS) {
            fprintf(stream, "\n%*s", indent, "");
            column = indent;
        }
        column += fprintf(stream, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        text += strspn(text, " ");
    }
    fputc('\n', stream);
}

static void print_flag(FILE *stream, const struct known_flag *flag)
{
    int column = fprintf(stream, "  %s", flag->spelling);
    if (flag->value[0]) {
        column += fprintf(stream, " %s", flag->value);
    }

    if (column + 2 > FLAG_HELP_COLUMN) {
        fputc('\n', stream);
        column = 0;
    }
    fprintf(stream, "%*s", FLAG_HELP_COLUMN - column, "");

    char *help = flag->default_text
                     ? memory_format("%s (default %s)", flag->help, flag->default_text)
                     : memory_copy_string(flag->help);
    print_wrapped(stream, help, FLAG_HELP_COLUMN);
    free(help);
}

static void print_group(FILE *stream, const struct flag_group *group)
{
    fprintf(stream, "\n%s:\n", group->title);

    struct known_flag flag;
    for (size_t i = 0; flag_group_at(group, i, &flag); i++) {
        print_flag(stream, &flag);
    }
}

static void print_example(FILE *stream, const char *lines)
{
    fputs("\nExample:\n", stream);
    while (*lines) {
        int length = (int)strcspn(lines, "\n");
        fprintf(stream, "  %.*s\n", length, lines);
        lines += length;
        lines += strspn(lines, "\n");
    }
}

void help_print_overview(FILE *stream)
{
    fputs("Sheaf generates text for files of prompts.\n\n"
          "Usage: sheaf COMMAND [flags]\n"
          "       sheaf COMMAND --help\n"
          "       sheaf --version\n\n"
          "Commands:\n",
          stream);

    for (size_t i = 0; command_at(i); i++) {
        const struct command *command = command_at(i);
        if (command->summary) {
            fprintf(stream, "  %-10s %s\n", command->name, command->summary);
        }
    }
    print_example(stream, "sheaf run --model openai-community/gpt2 --prompt 'Once upon a time'");
}

void help_print_command(FILE *stream, const struct command *command)
{
    if (command->summary) {
        fprintf(stream, "sheaf %s: %s\n\n", command->name, command->summary);
    }

    fprintf(stream, "Usage: sheaf %s", command->name);
    if (command->operand) {
        fprintf(stream, " %s", command->operand);
    }
    fputs(command->groups[0] ? " [flags]\n" : "\n", stream);

    if (command->description) {
        fputc('\n', stream);
        print_wrapped(stream, command->description, 0);
    }
    for (size_t i = 0; i < FLAG_GROUP_LIMIT && command->groups[i]; i++) {
        print_group(stream, command->groups[i]);
    }
    if (command->example) {
        print_example(stream, command->example);
    }
}
