/* Cutting words at the matches of a pattern. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "text/tokenizer/pattern.h"

/* What becomes of a match, with "a--b" cut at "-" as the example. */
enum split_behavior {
    SPLIT_REMOVED,              /* a b */
    SPLIT_ISOLATED,             /* a - - b */
    SPLIT_MERGED_WITH_PREVIOUS, /* a- - b */
    SPLIT_MERGED_WITH_NEXT,     /* a - -b */
    SPLIT_CONTIGUOUS,           /* a -- b */
};

struct split {
    struct pattern *pattern;
    enum split_behavior behavior;
    bool invert; /* matches and the text between them change roles */
};

/* Appends the words of a text, none of them empty. */
bool split_text(const struct split *split, struct piece text, struct pieces *out,
                struct error *error);
