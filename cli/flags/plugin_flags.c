#include "cli/flags/plugin_flags.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/flags/job_flags.h"
#include "job/config/config_file.h"
#include "job/path.h"
#include "job/plugin/sealed_plugin.h"

static bool note_plugin(void *context, const struct config_entry *entry, struct error *error)
{
    (void)error;
    if (strcmp(entry->key, "plugin") == 0 && json_is_string(entry->value)) {
        *(char **)context = path_resolve(json_string_value(entry->value), entry->folder);
    }
    return true;
}

/* A pipe could not be read again. Faults are reported when the job file is read in earnest. */
static char *find_in_job_file(const char *job_file)
{
    struct stat status;
    struct error ignored;
    char *path = NULL;
    struct config_visitor visitor = {.syntax_hint = "", .visit = note_plugin, .context = &path};
    if (job_file && stat(job_file, &status) == 0 && S_ISREG(status.st_mode)) {
        config_file_read(job_file, &visitor, &ignored);
    }
    return path;
}

char *plugin_flags_find_path(const struct arguments *arguments)
{
    const char *path = arguments_text(arguments, "plugin");
    return path ? path_resolve(path, NULL) : find_in_job_file(arguments->operand);
}

/* The parser stopped at the first flag that it did not know, so the words are searched instead. */
static char *find_in_words(size_t count, char *const *words, const char *operand)
{
    static const char joined[] = "--plugin=";
    for (size_t i = 0; i < count; i++) {
        const char *extension = strrchr(words[i], '.');
        if (strcmp(words[i], "--plugin") == 0 && i + 1 < count) {
            return path_resolve(words[i + 1], NULL);
        }
        if (strncmp(words[i], joined, strlen(joined)) == 0) {
            return path_resolve(words[i] + strlen(joined), NULL);
        }
        if (!operand && extension && strcmp(extension, ".cfg") == 0) {
            operand = words[i];
        }
    }
    return find_in_job_file(operand);
}

static char *format_help(const struct setting *setting)
{
    if (!setting->placeholder) {
        return memory_format("%s (default %s)", setting->help, setting->baseline);
    }
    return memory_format("%s (from %g to %g; default %s)", setting->help, setting->lowest,
                         setting->highest, setting->baseline);
}

static bool add_flags(struct plugin_command *out, const char *path, struct error *error)
{
    Sheaf__SealedPlugin *entry = sealed_plugin_read(path, error);
    bool ok = entry && sealed_plugin_describe(entry, &out->plugin, error);
    sheaf__sealed_plugin__free_unpacked(entry, NULL);
    if (!ok) {
        return false;
    }

    size_t count = out->plugin->rule.settings.count;
    for (size_t i = 0; i < count; i++) {
        const struct setting *setting = &out->plugin->rows[i];
        out->helps[i] = format_help(setting);
        out->flags[i] = (struct flag){setting->name, setting->placeholder, out->helps[i]};
    }
    out->group = (struct flag_group){"The plug-in's settings", out->flags, .count = count};

    size_t last = 0;
    while (out->command.groups[last]) {
        last++;
    }
    out->command.groups[last] = &out->group;
    return true;
}

static bool takes_job(const struct command *command)
{
    for (size_t i = 0; i < FLAG_GROUP_LIMIT; i++) {
        if (command->groups[i] == &job_flags) {
            return true;
        }
    }
    return false;
}

bool plugin_command_parse(const struct command *command, size_t count, char *const *words,
                          struct plugin_command *out, struct arguments *arguments,
                          struct error *error)
{
    *out = (struct plugin_command){.command = *command};
    bool ok = command_parse(command, count, words, arguments, error);
    if ((ok && !arguments->wants_help) || !takes_job(command)) {
        return ok;
    }

    char *path = find_in_words(count, words, arguments->operand);
    if (path) {
        arguments_free(arguments);
        ok = add_flags(out, path, error) &&
             command_parse(&out->command, count, words, arguments, error);
        arguments->plugin_group = &out->group;
    }
    free(path);
    return ok;
}

void plugin_command_free(struct plugin_command *command)
{
    for (size_t i = 0; i < SHEAF_MAX_SETTINGS; i++) {
        free(command->helps[i]);
    }
    plugin_release(command->plugin);
}

static const struct flag plugin_dir_flag = {
    "plugin-dir", "DIR", "the folder of the plug-ins that jobs may use (default: none may)"};

const struct flag_group plugin_dir_flags = {
    .title = "Plug-ins", .flags = &plugin_dir_flag, .count = 1};

bool plugin_flags_read_dir(const struct arguments *arguments, const char **out, struct error *error)
{
    *out = arguments_text(arguments, "plugin-dir");
    if (*out && !file_is_folder(*out)) {
        error_set(error, ERROR_BAD_INPUT, "--plugin-dir %s is not a folder", *out);
        return arguments_blame(arguments, "plugin-dir", error);
    }
    return arguments_check_single(arguments, "plugin-dir", error);
}
