/* The table of what a report measures. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "results/report/sums.h"

enum measure_id {
    MEASURE_ACCURACY,
    MEASURE_UNANSWERED,
    MEASURE_PASS_AT_K,
    MEASURE_MAJORITY,
    MEASURE_TOKEN_F1,
    MEASURE_MACRO_F1,
    MEASURE_CHRF,
    MEASURE_SCORE,
    MEASURE_JUDGE_PERPLEXITY,
    MEASURE_FAILURES,
    MEASURE_LENGTH,
    MEASURE_WORDS,
    MEASURE_REASONING,
    MEASURE_FINISH_STOP,
    MEASURE_FINISH_LENGTH,
    MEASURE_PERPLEXITY,
    MEASURE_PROMPT_PERPLEXITY,
    MEASURE_REP_2,
    MEASURE_REP_3,
    MEASURE_REP_4,
    MEASURE_DIVERSITY,
    MEASURE_DISTINCT_1,
    MEASURE_DISTINCT_2,
    MEASURE_DISTINCT_3,
    MEASURE_SELF_BLEU,
    MEASURE_ZIPF,
    MEASURE_EXACT_MATCH,
    MEASURE_ACCEPTANCE,
    MEASURE_SPEED,
    MEASURE_COUNT,
};

enum measure_kind {
    MEASURE_KIND_AMOUNT,      /* from 0 up */
    MEASURE_KIND_TIMING,      /* likewise, but with no interval: texts of a batch share passes */
    MEASURE_KIND_EXPONENTIAL, /* exp of the ratio: from 1 up, and best drawn on a log scale */
    MEASURE_KIND_SHARE,       /* from 0 to 1, and shown as a percentage */
    MEASURE_KIND_OUTCOME,     /* likewise, but a share of results, each of which is in or out */
    MEASURE_KIND_REAL,        /* of either sign, and on no known scale */
};

enum {
    MEASURE_MOST_RATIOS = 12
};

struct measure_ratio {
    enum sum_id numerator;
    enum sum_id denominator;
};

struct measure {
    const char *name;  /* the key in JSON: "rep_2" */
    const char *label; /* a column's title: "rep-2" */
    const char *help;  /* one sentence */
    enum measure_kind kind;

    bool is_lower_better;
    bool needs_both; /* a difference takes only the prompts where both points have the measure */

    /* Makes the measure of its ratios, of which those that divide by zero are NaN, and fills in its
     * slope by each. NULL stands for their product. */
    double (*combine)(const double *ratios, double *slopes);

    /* Each part is summed over the prompts. The Zipf coefficient has none: see zipf.h. */
    struct measure_ratio ratios[MEASURE_MOST_RATIOS];
    size_t ratio_count;
};

const struct measure *measure_get(enum measure_id id);

bool measure_is_share(const struct measure *measure);

/* Appends a value, a bound or a difference for people: "12.3" for a share of 0.123, with no percent
 * sign, and "-" for NaN. */
void measure_append_number(const struct measure *measure, double number, struct buffer *out);
