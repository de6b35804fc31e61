/* The flags with which `sheaf report` scores a task. */
#pragma once

#include "cli/arguments.h"
#include "cluster/judge.h"
#include "results/report/options.h"

extern const struct flag_group task_flags;

/* The options, with what they point to. It must not be moved. Zero-initialised is empty. */
struct task_request {
    struct report_options options;
    const char **score_paths;
    struct report_judge hook;
    struct judge judge;
};

/* It borrows from the arguments. Free `out` whether or not this succeeds. */
bool task_flags_read(const struct arguments *arguments, struct task_request *out,
                     struct error *error);

void task_flags_free(struct task_request *request);
