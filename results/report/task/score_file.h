/* A user's own scores: a file in any format of prompts, with `id`, `point`, `sample` and a score.
 */
#pragma once

#include "results/report/options.h"
#include "results/report/task/ratings.h"

/* Adds the scores of one job, whose points are numbered from `first_point`. It reads all of the
 * job, to refuse scores that have no result. Errors name the file. */
bool score_file_read(const char *path, const struct report_options *options, struct reader *job,
                     uint32_t first_point, struct ratings *out, struct error *error);
