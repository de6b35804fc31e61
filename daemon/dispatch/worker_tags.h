/* The tags that a worker has, or that a job asks of its workers. Zero-initialised is none. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    WORKER_TAGS_BYTES = 200
};

struct worker_tags {
    char text[WORKER_TAGS_BYTES + 1]; /* with commas between them */
};

/* Adds those of a list with commas, which may be empty. A tag is letters, digits and . - _ : = */
bool worker_tags_add(struct worker_tags *tags, const char *list, struct error *error);

bool worker_tags_include(const struct worker_tags *tags, const struct worker_tags *wanted);
