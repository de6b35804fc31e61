/* What a user's scores and a judge say of each result, and which results they say nothing of. */
#pragma once

#include "results/report/options.h"
#include "results/report/sums.h"
#include "results/report/task/ratings.h"
#include "results/report/task/sample.h"

struct outside_source {
    struct ratings *ratings; /* NULL unless the options ask for it */
    uint64_t missing_count;
    struct buffer missing_names; /* the first few */
};

/* Zero-initialised is empty. */
struct outside {
    struct outside_source scores;
    struct outside_source judge;
};

/* Reads the files and runs the judge, for the report's jobs. */
bool outside_load(struct outside *outside, const char *const *paths, size_t count,
                  const struct report_options *options, struct error *error);

/* Sets the sample's `score` and `judge_logprob`, and adds the judge's sums. */
bool outside_rate(struct outside *outside, const Sheaf__Result *result, struct sample *sample,
                  struct sums *sums, struct error *error);

/* Appends a sentence for each source that left texts out. */
void outside_warn(const struct outside *outside, json_t *warnings);

void outside_free(struct outside *outside);
