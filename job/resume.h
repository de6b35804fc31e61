/* Resuming a job folder: whatever the command does not give comes from the stored job. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/spec.h"
#include "sheaf.pb-c.h"

/* Gives `spec` each key and setting of the stored job that it lacks. `new_prompts` is the
 * prompt file or the prompt that flags are going to give it, or NULL. */
bool job_resume_fill(struct job_spec *spec, const Sheaf__JobHeader *stored, const char *new_prompts,
                     struct error *error);

/* Whether the spec's value for a key or a setting came from there. */
bool job_resume_filled(const struct job_spec *spec, const char *key);

/* Whether the command itself has a key that says which rows to read, or how. */
bool job_resume_reads_prompts(const struct job_spec *spec);
