/* A file that is written as a stream and then takes its name in one step, so that a reader or a
 * crash finds the old contents or the new. Every error names the path. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

/* Zero-initialised is closed. */
struct atomic_file {
    FILE *stream;
    const char *path;
    char *temporary;
    bool is_linked; /* it has the temporary name */
};

/* It borrows `path`. A file that is replaced passes on its permissions. */
bool atomic_file_open(struct atomic_file *file, const char *path, struct error *error);

/* Flushes it to the disk, and gives it its name. */
bool atomic_file_commit(struct atomic_file *file, struct error *error);

/* Discards it, unless it was committed. */
void atomic_file_close(struct atomic_file *file);
