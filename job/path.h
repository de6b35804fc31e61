/* Paths as job files and rows give them. Each call returns a string to free(). */
#pragma once

/* The folder of a file, for the calls below; NULL when that is the working folder. */
char *path_folder_of(const char *file);

/* Expands "~/", and takes a relative path from `folder`, which may be NULL. */
char *path_resolve(const char *path, const char *folder);

/* The same for a model: "models/tiny" is a folder if there is one, and otherwise a hub name. */
char *path_resolve_model(const char *name, const char *folder);

/* A resolved model's name that holds in any working folder: a folder becomes absolute. */
char *path_settle_model(const char *location);
