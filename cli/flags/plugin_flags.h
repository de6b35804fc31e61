/* The flags that a job's plug-in adds to a command, and --plugin-dir. */
#pragma once

#include "cli/command.h"
#include "decoding/plugin/plugin.h"

/* A command with one more group. It must outlive the arguments that were parsed with it. */
struct plugin_command {
    struct command command;
    struct flag_group group;
    struct flag flags[SHEAF_MAX_SETTINGS];
    char *helps[SHEAF_MAX_SETTINGS];
    struct plugin *plugin;
};

/* As command_parse. Where the words have an unknown flag or ask for help, it looks for a plug-in in
 * them or in their job file, and parses them again with its flags. Free `out` in any case. */
bool plugin_command_parse(const struct command *command, size_t count, char *const *words,
                          struct plugin_command *out, struct arguments *arguments,
                          struct error *error);
void plugin_command_free(struct plugin_command *command);

/* The path that --plugin or else the job file gives, to free(); or NULL. */
char *plugin_flags_find_path(const struct arguments *arguments);

extern const struct flag_group plugin_dir_flags;

/* The folder, or NULL if none was given. */
bool plugin_flags_read_dir(const struct arguments *arguments, const char **out,
                           struct error *error);
