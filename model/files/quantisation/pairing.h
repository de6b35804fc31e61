/* Pairs the codes in a model's safetensors with their scales, so that the model finds each
 * quantised matrix under the name that it would have in floats.
 *
 * A configuration names the modules of each scheme by patterns over transformers' own names and
 * classes, which are not those of the files. So a matrix takes the scheme that fits the types and
 * shapes of its tensors, and is refused if two fit that would read it differently. */
#pragma once

#include "model/files/quantisation/scheme.h"
#include "model/files/tensor_set.h"

struct paired_tensors {
    struct tensor *items;
    size_t count;
};

/* In a sorted set, replaces the parts of each matrix by one tensor of the zeroed `out`, and drops
 * the scales of activations and of the KV cache. Free `out` even after a failure. */
bool pairing_apply(const struct weight_schemes *schemes, struct tensor_set *set,
                   struct paired_tensors *out, struct error *error);

void pairing_free(struct paired_tensors *paired);
