#include "decoding/workspace.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    ROW_COUNT = 8,
    CACHE_LINE_BYTES = 64,
};

struct workspace *workspace_create(size_t vocabulary_size, enum isa isa)
{
    assert(vocabulary_size <= INT64_MAX / mass_of_one);

    struct workspace *workspace = memory_allocate(1, sizeof *workspace);
    workspace->kernels = score_kernels_for(isa);
    workspace->vocabulary_size = vocabulary_size;

    /* One block for padding, and one for what a gather writes past its end. */
    size_t row_floats = (vocabulary_size / NOISE_BLOCK + 2) * NOISE_BLOCK;
    char *memory = memory_allocate(ROW_COUNT * row_floats * sizeof(float) + CACHE_LINE_BYTES, 1);
    float *rows = (float *)(memory + CACHE_LINE_BYTES - (uintptr_t)memory % CACHE_LINE_BYTES);

    workspace->memory = memory;
    workspace->scores = rows;
    workspace->weights = rows + row_floats;
    workspace->gathered_keys = rows + 2 * row_floats;
    workspace->gathered_weights = rows + 3 * row_floats;
    workspace->rule_scratch = rows + 4 * row_floats;
    workspace->other_scores = rows + 5 * row_floats;
    workspace->expert_logprobs = rows + 6 * row_floats;
    workspace->uncut_logprobs = rows + 7 * row_floats;
    return workspace;
}

void workspace_destroy(struct workspace *workspace)
{
    if (workspace == NULL) {
        return;
    }

    free(workspace->memory);
    free(workspace);
}
