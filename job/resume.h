/* Resuming a job folder: whatever the command does not give comes from the stored job. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "job/spec.h"
#include "sheaf.pb-c.h"

/* What will override the spec once the stored job has filled it in. A text is NULL for none. */
struct job_overrides {
    const char *out;
    const char *model;
    bool sweeps_model;
    const char *prompts; /* a file, or the one prompt */
};

/* Gives `spec` each key and setting of the stored job that it lacks. */
bool job_resume_fill(struct job_spec *spec, const Sheaf__JobHeader *stored,
                     struct job_overrides overrides, struct error *error);

/* The same for an update, unless the command names both its model and its prompts. It is then the
 * whole job, so that a setting can be taken away. */
bool job_resume_fill_edit(struct job_spec *spec, const Sheaf__JobHeader *stored,
                          struct job_overrides overrides, struct error *error);

/* Whether the spec's value for a key or a setting came from there. */
bool job_resume_filled(const struct job_spec *spec, const char *key);

/* Whether the command itself has a key that says which rows to read, or how, or a template for
 * which the stored rows have no prompt. */
bool job_resume_reads_prompts(const struct job_spec *spec, const Sheaf__JobHeader *stored);

/* Adds a phrase, after a semicolon, for each such key that differs between two jobs. */
void job_resume_describe_reading(const Sheaf__JobHeader *was, const Sheaf__JobHeader *now,
                                 struct buffer *phrases);
