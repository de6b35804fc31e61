/* The choices of a pass's rows, sorted by expert, so that each expert's rows make one product. */
#pragma once

#include "model/backend/backend.h"

/* Some neighbouring choices, all of one expert. */
struct expert_batch {
    const struct expert *expert;
    size_t first;
    size_t count;
};

/* It starts as zeros, and keeps its memory from pass to pass. */
struct expert_plan {
    /* For each choice, by expert and then by row. */
    size_t choice_count;
    uint32_t *rows;
    float *weights;
    const struct matrix **downs;
    size_t capacity;

    struct expert_batch *batches; /* in the same order */
    size_t batch_count;
    size_t batch_capacity;
};

/* `routes` are from the operation `route`. A batch has up to `most_rows` choices. */
void expert_plan_update(struct expert_plan *plan, const struct experts *experts,
                        const struct activations *routes, size_t most_rows);

/* The part of a batch that is for the rows [first_row, end_row). */
struct expert_batch expert_plan_narrow(const struct expert_plan *plan, struct expert_batch batch,
                                       size_t first_row, size_t end_row);

void expert_plan_free(struct expert_plan *plan);
