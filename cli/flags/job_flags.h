/* The command line of every command that takes a job: `[JOB.cfg] [job flags] [settings flags]`. */
#pragma once

#include "base/error.h"
#include "cli/arguments.h"
#include "cluster/job_input.h"

/* For the command's descriptor. */
extern const struct flag_group job_flags;
extern const struct flag_group setting_flags;

/* The job file that the first operand names, if there is one, overridden by the flags of those two
 * groups, and checked with job_spec_check. Free it with job_spec_free. `updated` is NULL,
 * or the header of a daemon's job that this one is an edit of. */
struct job_spec *job_flags_read(const struct arguments *arguments, const Sheaf__JobHeader *updated,
                                struct error *error);

/* The same, for a command that also reads the job's folder. It fills `input`, which is zeroed but
 * for its listener. `will_run` is as for job_input_read_folder. */
bool job_flags_open_input(const struct arguments *arguments, bool will_run, struct job_input *input,
                          struct error *error);
