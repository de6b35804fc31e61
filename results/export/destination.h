/* The file that an export is written to. */
#pragma once

#include "results/export/export.h"

/* Exports to `path` in one step: after a failure or a kill, it is as it was. `job_path` is what the
 * reader was opened with. A job's own files and this job's prompts are refused. */
bool destination_write(const char *path, const char *job_path, struct reader *reader,
                       const struct export_format *format, struct export_options options,
                       struct error *error);

/* Only the refusals of that. The message names `flag` as what to change. */
bool destination_check(const char *path, const char *flag, const char *job_path,
                       const Sheaf__JobHeader *header, struct error *error);

bool destination_is_same_file(const char *first, const char *second);

/* Fails if a job's folder would be made under the name of a file of results. NULL passes. */
bool destination_check_job_folder(const char *folder, struct error *error);
