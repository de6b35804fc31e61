/* The command line of every command that takes a job: `[JOB.cfg] [job flags] [settings flags]`. */
#pragma once

#include "base/error.h"
#include "cli/arguments.h"
#include "cli/flag.h"
#include "job/spec.h"

/* For the command's descriptor. */
extern const struct flag_group job_flags;
extern const struct flag_group setting_flags;

/* The job file that the first operand names, if there is one, overridden by the flags of those two
 * groups, and checked with job_spec_check. Free it with job_spec_free. */
struct job_spec *job_flags_read(const struct arguments *arguments, struct error *error);

/* Its two steps, for a caller that has more to add between them. */
bool job_flags_read_file(const struct arguments *arguments, struct job_spec *spec,
                         struct error *error);
bool job_flags_apply(const struct arguments *arguments, struct job_spec *spec, struct error *error);
