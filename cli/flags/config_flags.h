/* Reading the flags of `serve` and `worker` from a file. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "cli/command.h"

/* --config FILE. A command that lists it needs to do no more: its arguments hold the file's keys
 * as flags, but for those that were also typed. A key is a flag's name with underscores, a list of
 * model roots repeats the flag, and a DIR or FILE is relative to the file. */
extern const struct flag_group config_flags;

/* Does nothing without --config. Errors name the file and line. */
bool config_flags_apply(const struct command *command, struct arguments *arguments,
                        struct error *error);
