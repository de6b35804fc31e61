#include "cli/help_json.h"

#include <stdlib.h>

#include "cli/commands/registry.h"
#include "cli/display/terminal.h"
#include "cli/flags/job_flags.h"
#include "decoding/settings/settings.h"

static void describe_type(const struct setting *setting, json_t *entry)
{
    json_object_set_new(entry, "type", json_string(setting->type->name));
    if (!setting->words) {
        return;
    }

    json_t *words = json_array();
    for (size_t i = 0; setting->words[i]; i++) {
        json_array_append_new(words, json_string(setting->words[i]));
    }
    json_object_set_new(entry, "words", words);
}

static json_t *describe_flag(const struct known_flag *flag)
{
    bool is_setting = flag->group == &setting_flags;
    json_t *entry =
        json_pack("{ss ss? ss ss? sb}", "flag", flag->spelling, "value",
                  flag->value[0] ? flag->value : NULL, "help", flag->help, "default",
                  flag->default_text, "is_of_job", is_setting || flag->group == &job_flags);
    if (is_setting) {
        describe_type(setting_find(flag->name), entry);
    }
    return entry;
}

static json_t *describe_flags(const struct command *command)
{
    size_t count = 0;
    struct known_flag *flags = flag_list(command->groups, &count);

    json_t *entries = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(entries, describe_flag(&flags[i]));
    }
    free(flags);
    return entries;
}

void help_json_print(void)
{
    json_t *commands = json_object();
    for (size_t i = 0; command_at(i); i++) {
        const struct command *command = command_at(i);
        if (command->summary) {
            json_object_set_new(commands, command->name, describe_flags(command));
        }
    }
    terminal_print_value(commands);
    json_decref(commands);
}
