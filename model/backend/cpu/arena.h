/* Memory for weights and activations, handed out in order and released all at once.
 * Neighbours share huge pages, and a pass reads its matrices as one stream. Zeroed is empty. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct arena {
    struct arena_chunk *newest;
};

/* Zeroed, and aligned to a cache line. */
void *arena_take(struct arena *arena, size_t size, struct error *error);

void arena_free(struct arena *arena);
