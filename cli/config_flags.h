/* The flags that `serve` and `worker` share. List these groups in the command's descriptor. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "cli/arguments.h"
#include "cli/flag.h"
#include "job/model_roots.h"

/* --config FILE. A command that lists it needs to do no more: its arguments hold the file's keys
 * as flags, but for those that were also typed. A key is a flag's name with underscores, a list of
 * model roots repeats the flag, and a DIR or FILE is relative to the file. */
extern const struct flag_group config_flags;

/* --model-root DIR, which may be repeated. */
extern const struct flag_group model_root_flags;

/* Does nothing without --config. Errors name the file and line. */
bool config_flags_apply(const struct command *command, struct arguments *arguments,
                        struct error *error);

/* Free `out` whether or not this succeeds. */
bool model_root_flags_read(const struct arguments *arguments, struct model_roots *out,
                           struct error *error);
