/* Scores a job's texts under another model, by `sheaf run` on its `continuations` export. */
#pragma once

#include "base/error.h"
#include "cluster/scratch.h"
#include "store/reader.h"

/* Set `model`, and zero the rest. */
struct judge {
    const char *model;
    struct scratch scratch;
};

/* As the `score` of a struct report_judge, whose context is a struct judge. */
struct reader *judge_score(void *context, struct reader *job, struct error *error);

/* Removes the scoring job. */
void judge_close(struct judge *judge);
