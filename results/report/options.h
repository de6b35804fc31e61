/* How a report scores the task. Zero-initialised asks for the defaults. All is borrowed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "store/reader.h"

enum match_rule {
    MATCH_EXACT,
    MATCH_NORMALISED,
    MATCH_CONTAINS,
    MATCH_NUMBER,
    MATCH_SCORE, /* the user's score says whether a result is right */
    MATCH_RULE_COUNT,
};

struct selector;

/* Another model, which scores a job's texts. */
struct report_judge {
    /* Runs the reader's `continuations` export as a job, and opens that. The caller closes it
     * before the next call. */
    struct reader *(*score)(void *context, struct reader *job, struct error *error);
    void *context;
};

struct report_options {
    const char *extract_field; /* a path into the JSON that a text holds */
    const char *extract;       /* a regular expression */
    bool accepts_cut;
    bool has_match;
    enum match_rule match;
    size_t pass_k;

    const struct selector *selector;
    const char *selected_path;

    const char *const *score_paths; /* one for each job */
    const char *score_field;
    const struct report_judge *judge;

    const char *best_by; /* a measure's name, perhaps after "min:" or "max:" */
};
