/* The measures of a job's results so far, as plain data for renderers.
 * docs/reference/report.md defines them.
 *
 * A number that cannot be computed is NaN. Strings are valid UTF-8, but come from users and models:
 * a renderer escapes them. The report owns all that it points to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <jansson.h>

#include "results/report/cost.h"
#include "results/report/jobs/comparison.h"
#include "results/report/measures.h"

enum {
    REPORT_MOST_LABELS = SUM_MOST_LABELS
};

/* A value and its 95% interval. There may be a value without an interval. */
struct report_estimate {
    double value;
    double low;
    double high;
    uint64_t prompts; /* how many it rests on */

    /* Only of a difference. The second allows for the number of comparisons, and decides the mark.
     */
    double p_value;
    double adjusted_p_value;
    bool is_marked;
};

/* The results that accuracy counts, and those of them that are wrong for want of an answer. */
struct report_answers {
    uint64_t count;
    uint64_t failed;
    uint64_t cut;
    uint64_t not_found;
};

/* The job's points that differ only in their seed, pooled. */
struct report_point {
    char *name;       /* "nucleus,top_p=0.9" */
    char *group;      /* "nucleus"; "" for a point of an unnamed grid */
    json_t *swept;    /* {"top_p": 0.9}: an object, perhaps empty, never with the seed */
    json_t *settings; /* all that the job gives the point, but the seed */
    size_t seeds;     /* how many points were pooled */

    uint64_t prompts; /* rows with a result */
    uint64_t count;   /* results, failed ones too */
    uint64_t failed;
    struct cost cost;

    struct report_estimate values[MEASURE_COUNT];

    /* This point less the first, over the prompts that both have. NaN in the first point. */
    struct report_estimate differences[MEASURE_COUNT];

    /* This point less the best, in the report's `best_measure`. If it is not marked, this point
     * cannot be told from the best. */
    struct report_estimate from_best;

    struct report_answers answers;

    /* Results by [reference][output], as positions in the report's `labels`. Column `label_count`
     * holds the outputs that are no label. */
    uint64_t confusion[REPORT_MOST_LABELS][REPORT_MOST_LABELS + 1];
};

/* The start of a text, with U+FFFD for NUL. `text` is NULL where there is none. */
struct report_excerpt {
    char *text;
    bool is_cut;
};

/* A point's first result for one prompt, or the one that was selected. */
struct report_output {
    const char *finish_reason;     /* "stop", "length" or "error"; NULL if there is no result yet */
    struct report_excerpt excerpt; /* the text, or the error's message */
    uint64_t hash;                 /* of the whole text */
    struct report_excerpt prompt;  /* none unless the point read another than the row's */

    /* Over all the point's results for the prompt. */
    double graded;
    double right;
    double score;
};

struct report_example {
    char *id;
    struct report_excerpt prompt; /* none for a row of token ids */
    uint64_t prompt_hash;
    struct report_excerpt reference; /* several are on a line each */
    struct report_output *outputs;   /* one for each of the report's points */
};

/* The rows on which some points differ in one way, and those of them that are examples. */
struct report_differing_rows {
    uint64_t count;
    uint64_t kept;
    size_t kept_bytes;
};

struct report {
    /* NULL for one job. Of several, the names below are the first's, and the counts are of the rows
     * that they share. */
    struct comparison *comparison;

    char *model;
    char *backend;
    char *precision;
    char *sheaf_version; /* that made the job */
    char *digest;
    uint64_t rows;
    uint64_t total; /* results expected; the job is unfinished while `done` is less */
    uint64_t done;
    uint64_t failed;
    uint64_t completion_tokens;

    struct report_point *points; /* at least one, in the job's order */
    size_t point_count;

    /* Whether any point has a value. Renderers leave the other measures out. */
    bool has_measure[MEASURE_COUNT];

    /* The place of the best point. There is one if two points have the measure that ranks them. */
    bool has_best;
    size_t best;
    enum measure_id best_measure;

    size_t pass_k;         /* the k of pass@k; 0 if no point has several samples */
    const char *selection; /* the name of what picked the samples that the task counts, or NULL */

    /* Sentences for standard error, about results that a measure leaves out or counts as wrong. */
    json_t *warnings;

    /* The rows' `reference` texts, measured as if they were outputs: words, rep-n and diversity. */
    uint64_t reference_count;
    struct report_estimate references[MEASURE_COUNT];

    /* Rows whose `reference` is of a kind that no text can match, and the index of the first. */
    uint64_t malformed_reference_count;
    uint64_t first_malformed_reference;

    /* The distinct references, sorted, if they are few and short. Otherwise there are none. */
    char *labels[REPORT_MOST_LABELS];
    size_t label_count;

    /* Prompts that have a result without an error: the first `opening_count`, and then some on
     * which the points differ. */
    struct report_example *examples;
    size_t example_count;
    size_t example_capacity;
    size_t opening_count;
    bool has_open_example;                           /* the last is still being read */
    struct report_differing_rows differing_in_grade; /* the share that is right, or the score */
    struct report_differing_rows differing_in_text;  /* and not in grade */
};
