/* `choice_file`, which gives the options of `choice` as the lines of a file.
 *
 * Only the command that is given a job reads it. From then on the job holds the options. */
#pragma once

#include "job/spec.h"

/* Sets the job's `choice`. A relative path is taken from `folder`, which may be NULL. */
bool choice_file_apply(struct job_spec *spec, const json_t *name, const char *folder,
                       struct error *error);

/* Always false. */
bool choice_file_refuse_both(struct error *error);
