/* The values of `format` that are enforced. */
#pragma once

#include <stdint.h>

#include "base/suggest.h"

struct schema_format {
    const char *name;
    const char *pattern; /* anchored; within the length, only valid strings match it */
    uint32_t max_length;
};

/* NULL for any other format. */
const struct schema_format *schema_format_find(const char *name);

void schema_formats_offer(struct suggestion *suggestion);
