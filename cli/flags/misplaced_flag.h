/* A command's own flag, such as --workers, written as a key of a job file. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* For job_file_read: refuses a key that is such a flag of any command which takes a job. */
bool misplaced_flag_check(const char *key, struct error *error);
