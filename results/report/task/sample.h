/* What the task keeps of a prompt's results at one point, until the prompt ends. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "results/report/report_data.h"

enum sample_state {
    SAMPLE_ANSWERED,
    SAMPLE_NOT_FOUND,
    SAMPLE_CUT,
    SAMPLE_FAILED,
};

struct sample {
    enum sample_state state;
    struct buffer answer; /* empty unless it was answered */
    uint64_t key;         /* the same for answers that a vote takes as one */
    bool is_right;

    /* Places among the report's labels; `label_count` for none. */
    size_t expected_label;
    size_t given_label;

    /* Each is NaN if it is unknown. The first two are means for a token. */
    double logprob;
    double judge_logprob;
    double score;

    char *json;                  /* as it is exported, if selected samples are written */
    struct report_output output; /* for the page, if samples are selected */
};

struct samples {
    struct sample *of;
    size_t count;
    size_t capacity;
};
