#include "cli/flags/config_flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "job/config/config_file.h"
#include "job/path.h"

static const struct flag config_flag = {
    "config", "FILE", "a libconfig file whose keys are these flags with underscores; flags win"};

const struct flag_group config_flags = {
    .title = "Configuration", .flags = &config_flag, .count = 1};

struct reading {
    const char *path;
    struct arguments *arguments;
    struct known_flag *flags; /* spelled with underscores */
    size_t flag_count;
};

static const struct known_flag *find_key(const struct reading *reading, const char *key,
                                         struct error *error)
{
    struct suggestion suggestion = suggest_start(key);
    for (size_t i = 0; i < reading->flag_count; i++) {
        const struct known_flag *flag = &reading->flags[i];
        const char *known = flag->spelling + strlen("--");
        if (flag->group == &config_flags) {
            continue;
        }
        if (strcmp(known, key) == 0) {
            return flag;
        }
        suggest_offer(&suggestion, known);
    }
    suggest_fail(&suggestion, "key", ERROR_BAD_INPUT, error);
    return NULL;
}

/* The value as it would be typed, to free(). */
static char *spell_value(const struct known_flag *flag, const json_t *value, const char *folder,
                         struct error *error)
{
    if (!flag->value[0]) {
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

static bool is_repeatable(const struct known_flag *flag)
{
    return strcmp(flag->name, "model-root") == 0 || strcmp(flag->name, "admin") == 0 ||
           strcmp(flag->name, "tag") == 0 || strcmp(flag->name, "http-model") == 0;
}

static bool take_entry(void *context, const struct config_entry *entry, struct error *error)
{
    struct reading *reading = context;
    const struct known_flag *flag = find_key(reading, entry->key, error);
    if (!flag) {
        return false;
    }

    bool was_typed = arguments_text(reading->arguments, flag->name) != NULL;
    bool is_list = is_repeatable(flag) && json_is_array(entry->value);
    for (size_t i = 0; i < (is_list ? json_array_size(entry->value) : 1); i++) {
        const json_t *value = is_list ? json_array_get(entry->value, i) : entry->value;
        char *text = spell_value(flag, value, entry->folder, error);
        if (!text) {
            return error_prefix(error, "%s", entry->key);
        }
        if (was_typed) {
            free(text);
            continue;
        }
        char *origin = memory_format("%s:%u", reading->path, entry->line);
        arguments_add(reading->arguments,
                      (struct given_flag){flag->group, flag->name, text, !flag->value[0], origin});
    }
    return true;
}

bool config_flags_apply(const struct command *command, struct arguments *arguments,
                        struct error *error)
{
    struct reading reading = {arguments_text(arguments, config_flag.name), .arguments = arguments};
    reading.flags = flag_list(command->groups, &reading.flag_count);
    for (size_t i = 0; i < reading.flag_count; i++) {
        flag_respell(reading.flags[i].spelling + strlen("--"), '-', '_');
    }

    struct config_visitor visitor = {
        .syntax_hint = "the file has entries such as  keys = \"folder\";  insecure = false;",
        .visit = take_entry,
        .context = &reading,
    };
    bool ok = !reading.path || (arguments_check_single(arguments, config_flag.name, error) &&
                                config_file_read(reading.path, &visitor, error));
    free(reading.flags);
    return ok;
}
