#include "cli/flags/config_flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "cli/command.h"
#include "cli/flags/model_root_flags.h"
#include "job/config/config_file.h"
#include "job/path.h"

static const struct flag config_flag = {
    "config", "FILE", "a libconfig file whose keys are these flags with underscores; flags win"};

const struct flag_group config_flags = {
    .title = "Configuration", .flags = &config_flag, .count = 1};

struct reading {
    const struct command *command;
    const char *path;
    struct arguments *arguments;
};

static char *key_of(const struct flag *flag)
{
    char *key = memory_copy_string(flag->name);
    for (char *dash = strchr(key, '-'); dash; dash = strchr(dash, '-')) {
        *dash = '_';
    }
    return key;
}

/* The group that has the key, or NULL. */
static const struct flag_group *find_key(const struct command *command, const char *key,
                                         struct flag *out, struct error *error)
{
    struct suggestion suggestion = suggest_start(key);
    const struct flag_group *found = NULL;
    json_t *offered = json_array();

    for (size_t g = 0; !found && g < COMMAND_GROUP_LIMIT && command->groups[g]; g++) {
        const struct flag_group *group = command->groups[g];
        for (size_t i = 0; !found && group != &config_flags && flag_group_at(group, i, out); i++) {
            char *spelled = key_of(out);
            json_t *known = json_string(spelled);
            json_array_append_new(offered, known);
            if (out->help) {
                suggest_offer(&suggestion, json_string_value(known));
                found = strcmp(spelled, key) == 0 ? group : NULL;
            }
            free(spelled);
        }
    }

    if (!found) {
        suggest_fail(&suggestion, "key", ERROR_BAD_INPUT, error);
    }
    json_decref(offered);
    return found;
}

/* The value as it would be typed, to free(). */
static char *spell_value(const struct flag *flag, const json_t *value, const char *folder,
                         struct error *error)
{
    if (!flag->value) {
        if (json_is_boolean(value)) {
            return json_to_text(value);
        }
        error_set(error, ERROR_BAD_INPUT, "expected true or false");
        return NULL;
    }

    bool is_path = strcmp(flag->value, "DIR") == 0 || strcmp(flag->value, "FILE") == 0;
    if (json_string_length(value) > 0) {
        const char *text = json_string_value(value);
        return is_path ? path_resolve(text, folder) : memory_copy_string(text);
    }
    if (json_is_number(value) && !is_path) {
        return json_to_text(value);
    }
    error_set(error, ERROR_BAD_INPUT, "expected %s, with text in double quotes", flag->value);
    return NULL;
}

static bool take_entry(void *context, const struct config_entry *entry, struct error *error)
{
    struct reading *reading = context;
    struct flag flag;
    const struct flag_group *group = find_key(reading->command, entry->key, &flag, error);
    if (!group) {
        return false;
    }

    bool was_typed = arguments_text(reading->arguments, flag.name) != NULL;
    bool is_list = group == &model_root_flags && json_is_array(entry->value);
    for (size_t i = 0; i < (is_list ? json_array_size(entry->value) : 1); i++) {
        const json_t *value = is_list ? json_array_get(entry->value, i) : entry->value;
        char *text = spell_value(&flag, value, entry->folder, error);
        if (!text) {
            return error_prefix(error, "%s", entry->key);
        }
        if (was_typed) {
            free(text);
            continue;
        }
        char *origin = memory_format("%s:%u", reading->path, entry->line);
        arguments_add(reading->arguments, (struct given_flag){group, flag.name, text, origin});
    }
    return true;
}

bool config_flags_apply(const struct command *command, struct arguments *arguments,
                        struct error *error)
{
    struct reading reading = {command, arguments_text(arguments, config_flag.name), arguments};
    struct config_visitor visitor = {
        .syntax_hint = "the file has entries such as  keys = \"folder\";  insecure = false;",
        .visit = take_entry,
        .context = &reading,
    };
    return !reading.path || (arguments_check_single(arguments, config_flag.name, error) &&
                             config_file_read(reading.path, &visitor, error));
}
