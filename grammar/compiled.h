/* A compiled grammar, as a matcher reads it. */
#pragma once

#include "grammar/terms.h"

struct grammar {
    struct terms *terms;
    term_id root;
};
