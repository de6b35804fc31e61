/* Paths as job files and rows give them. The strings returned are the caller's to free(). */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* The folder of a file, for the calls below; NULL when that is the working folder. */
char *path_folder_of(const char *file);

/* The same, but a folder of prompt files is itself the folder. */
char *path_folder_of_prompts(const char *prompts);

/* The working folder; NULL if it is gone, or its name is not UTF-8. */
char *path_working_folder(void);

/* Expands "~/", and takes a relative path from `folder`, which may be NULL. */
char *path_resolve(const char *path, const char *folder);

/* Whether the resolved path is a file, and not a folder. */
bool path_is_file(const char *name, const char *folder);

/* As path_resolve, for a model: "models/tiny" is a folder if there is one, and otherwise a hub
 * name. An address on the hub becomes a hub name too. */
char *path_resolve_model(const char *name, const char *folder);

/* Refuses a name that is no folder in `folder`, but would be mistaken for one in the working
 * folder. */
bool path_check_model(const char *name, const char *folder, struct error *error);

/* A resolved model's name that holds in any working folder: a folder becomes absolute. */
char *path_settle_model(const char *location);
