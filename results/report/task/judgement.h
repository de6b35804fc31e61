/* The log-probabilities of a job's texts under a judge. */
#pragma once

#include "results/report/options.h"
#include "results/report/task/ratings.h"

/* Has the judge score the job, whose points are numbered from `first_point`. A text on which the
 * judge fails gets no rating; if it fails on all of them, so does this. */
bool judgement_read(const struct report_judge *judge, struct reader *job, uint32_t first_point,
                    struct ratings *out, struct error *error);
