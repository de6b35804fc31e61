#include "cli/manual/man_page.h"

#include <ctype.h>

#include "base/memory.h"
#include "cli/commands/registry.h"
#include "cli/flags/job_flags.h"
#include "decoding/settings/settings.h"

/* Roff would obey or prettify these, and what is copied from the page must work in a shell. */
static const char *const escapes[] = {
    ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
    ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
};

static void print_escaped(FILE *stream, const char *text)
{
    for (const char *next = text; *next; next++) {
        unsigned char byte = (unsigned char)*next;
        if (byte == '.' && (next == text || next[-1] == '\n')) {
            fputs("\\&.", stream);
        } else if (byte < ARRAY_LENGTH(escapes) && escapes[byte]) {
            fputs(escapes[byte], stream);
        } else {
            fputc(byte, stream);
        }
    }
}

/* Prints `text` escaped, between two pieces of roff. */
static void print_between(FILE *stream, const char *before, const char *text, const char *after)
{
    fputs(before, stream);
    print_escaped(stream, text);
    fputs(after, stream);
}

static void print_capitalised(FILE *stream, const char *phrase)
{
    fputc(toupper((unsigned char)phrase[0]), stream);
    print_escaped(stream, phrase + 1);
}

static void print_flag(FILE *stream, const struct known_flag *flag)
{
    print_between(stream, ".TP\n\\fB", flag->spelling, "\\fR");
    if (flag->value[0]) {
        print_between(stream, " \\fI", flag->value, "\\fR");
    }
    print_between(stream, "\n", flag->help, "\n");
}

/* The page lists a group's flags under the first command that takes them. */
static const struct command *first_command_with(const struct flag_group *group)
{
    for (size_t i = 0;; i++) {
        const struct command *command = command_at(i);
        for (size_t g = 0; command->summary && g < FLAG_GROUP_LIMIT; g++) {
            if (command->groups[g] == group) {
                return command;
            }
        }
    }
}

static void print_flag_names(FILE *stream, const struct flag_group *group)
{
    const char *before = "\\fB\\%";
    struct known_flag flag;
    for (size_t i = 0; flag_group_at(group, i, &flag); i++) {
        print_between(stream, before, flag.spelling, "\\fR");
        before = ",\n\\fB\\%";
    }
}

static void print_group(FILE *stream, const struct command *command, const struct flag_group *group)
{
    print_between(stream, ".PP\n", group->title, ":\n");
    if (group == &setting_flags) {
        fputs("all of those under \\fBSETTINGS\\fR.\n", stream);
        return;
    }

    const struct command *first = first_command_with(group);
    if (first != command) {
        print_flag_names(stream, group);
        print_between(stream, ",\nas for \\fBsheaf ", first->name, "\\fR.\n");
        return;
    }

    struct known_flag flag;
    for (size_t i = 0; flag_group_at(group, i, &flag); i++) {
        print_flag(stream, &flag);
    }
}

static void print_command(FILE *stream, const struct command *command)
{
    print_between(stream, ".SS sheaf ", command->name, "");
    if (command->operand) {
        print_between(stream, " ", command->operand, "");
    }
    fputc('\n', stream);

    print_capitalised(stream, command->summary);
    fputs(".\n", stream);
    if (command->description) {
        print_between(stream, "", command->description, "\n");
    }
    if (command->example) {
        print_between(stream, ".PP\n.RS 4\n.EX\n", command->example, "\n.EE\n.RE\n");
    }

    for (size_t g = 0; g < FLAG_GROUP_LIMIT && command->groups[g]; g++) {
        print_group(stream, command, command->groups[g]);
    }
}

static void print_setting(FILE *stream, const struct setting *setting,
                          const struct known_flag *flag)
{
    print_flag(stream, flag);
    if (flag->default_text) {
        print_between(stream, "(default ", flag->default_text, ")\n");
    }
    if (setting_is_list(setting)) {
        fputs(".br\nMay be repeated.\n", stream);
    }
    if (setting->needs) {
        print_between(stream, ".br\nNeeds ", setting->needs->text, ".\n");
    }
}

static void print_settings(FILE *stream)
{
    struct known_flag flag;
    for (size_t i = 0; flag_group_at(&setting_flags, i, &flag); i++) {
        const struct setting *setting = setting_at(i);
        if (i == 0 || setting->group != setting_at(i - 1)->group) {
            fputs(".SS ", stream);
            print_capitalised(stream, setting_group_name(setting->group));
            fputc('\n', stream);
        }
        print_setting(stream, setting, &flag);
    }
}

void man_page_print(FILE *stream)
{
    fputs(".SH COMMANDS\n", stream);
    for (size_t i = 0; command_at(i); i++) {
        if (command_at(i)->summary) {
            print_command(stream, command_at(i));
        }
    }

    fputs(".SH SETTINGS\n", stream);
    print_settings(stream);
}
