/* The `key_centres` and `key_spreads` of `struct attention`, estimated from the weights alone.
 *
 * A rounded key keeps each number to a fixed share of the key's whole length. Qwen2's keys have
 * biases of several hundred in a few dimensions, and the norms of Qwen3 and Gemma 3 have gains of
 * up to a hundred, which would leave nothing of the other dimensions. The centres take out what all
 * keys have in common. The spreads make each dimension as large in keys as in queries, which gives
 * q · k its least error. Any centres and spreads give the same probabilities but for rounding. */
#pragma once

#include "model/architecture/loader.h"
#include "model/architecture/rope.h"

/* The tensors that make a layer's queries, or its keys. */
struct head_tensors {
    const struct tensor *weights;
    const struct tensor *bias; /* or NULL */
    size_t first_output;       /* of those two */
    const struct tensor *gain; /* of an RMS norm on each head or on all together, or NULL */
};

/* Tensors that the loader has checked already. */
struct key_sources {
    const struct attention_shape *shape;
    const struct tensor *input_gain; /* of the norm before the projections, or NULL */
    float gain_offset;               /* added to every stored gain */

    enum matrix_layout layout;
    struct head_tensors queries;
    struct head_tensors keys;
    const struct rope *rope; /* or NULL */
};

/* Does nothing unless the loader's backend rounds keys. */
void key_statistics_load(struct loader *loader, const struct key_sources *sources,
                         struct attention *attention);
