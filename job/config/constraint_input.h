/* Constraints as a job file or a flag gives them: `@FILE` is read, and the constraint is compiled,
 * so that a bad one refuses the job before any work.
 *
 * Only the command that is given a job does this. From then on the job holds the file's contents,
 * and the settings refuse a file's name, so no daemon or worker ever opens one. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"
#include "decoding/settings/settings.h"

/* Takes any key of a job, `sweep` too, and changes `value` in place. A relative path is taken from
 * `folder`, which may be NULL. Other keys and settings are left as they are. */
bool constraint_input_resolve(const char *key, json_t *value, const char *folder,
                              struct error *error);

/* The same for a value that is exact, and so names no file. It is only compiled. */
bool constraint_input_check(const char *key, json_t *value, struct error *error);

/* For a value that was refused: if it is a file's name that lacks only the @, makes the error say
 * so. Always false. */
bool constraint_input_explain(const struct setting *setting, const char *text, const char *folder,
                              struct error *error);
