#include "cli/manual/completion.h"

#include "cli/commands/registry.h"
#include "cli/flags/job_flags.h"
#include "decoding/settings/settings.h"

static void print_names(FILE *stream)
{
    fputs("_sheaf_load_names() {\n    commands='help", stream);
    for (size_t i = 0; command_at(i); i++) {
        if (command_at(i)->summary) {
            fprintf(stream, " %s", command_at(i)->name);
        }
    }

    fputs("'\n    settings='", stream);
    for (size_t i = 0; i < setting_count(); i++) {
        fprintf(stream, "%s%s", i > 0 ? " " : "", setting_at(i)->name);
    }
    fputs("'\n}\n\n", stream);
}

/* A setting's own words say more than the name that help has for its value. */
static void print_value(FILE *stream, const struct known_flag *flag)
{
    const char *const *words =
        flag->group == &setting_flags ? setting_find(flag->name)->words : NULL;
    if (!words) {
        fputs(flag->value, stream);
        return;
    }
    for (size_t i = 0; words[i]; i++) {
        fprintf(stream, "%s%s", i > 0 ? "|" : "", words[i]);
    }
}

static void print_group(FILE *stream, const struct flag_group *group)
{
    struct known_flag flag;
    for (size_t i = 0; flag_group_at(group, i, &flag); i++) {
        fprintf(stream, "        flags[%s]='", flag.spelling);
        print_value(stream, &flag);
        fputs("'\n", stream);
    }
}

static void print_command(FILE *stream, const struct command *command)
{
    fprintf(stream, "    %s)\n", command->name);
    fprintf(stream, "        operands='%s'\n", command->operand ? command->operand : "");
    for (size_t g = 0; g < FLAG_GROUP_LIMIT && command->groups[g]; g++) {
        print_group(stream, command->groups[g]);
    }
    fputs("        ;;\n", stream);
}

void completion_print(FILE *stream)
{
    print_names(stream);

    fputs("_sheaf_load_command() {\n    case $1 in\n", stream);
    for (size_t i = 0; command_at(i); i++) {
        if (command_at(i)->summary) {
            print_command(stream, command_at(i));
        }
    }
    fputs("    esac\n}\n", stream);
}
