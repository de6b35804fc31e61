/* Reading a stored matrix a patch at a time, on all threads, so that it is not held twice. Only one
 * that is stored by input is read whole. */
#pragma once

#include "model/backend/backend.h"

enum {
    /* How many outputs a patch has, unless it is the last. */
    PATCH_OUTPUTS = 64,
    /* However many threads there are, the patches fall into this many strips. */
    PATCH_STRIPS = 32,
};

/* All the weights of some outputs. That from input i to output first_output + o is element
 * i × input_stride + o × output_stride of `weights`. */
struct patch {
    const void *weights;
    size_t input_stride;
    size_t first_output;
    size_t output_count;
    size_t output_stride;

    /* One strip's patches come one after another, and always in the same order. */
    size_t strip;
    size_t thread;
};

/* The weights of one output of a patch of floats, side by side: where they lie, or in `scratch`. */
const float *patch_output(const struct patch *patch, size_t output, size_t inputs, float *scratch);

struct patch_reader {
    enum tensor_type type; /* to read the weights as: the source's, or TENSOR_F32 */
    void (*take)(void *context, const struct patch *patch);
    void *context;
};

bool patches_read(const struct matrix_source *source, const struct patch_reader *reader,
                  struct thread_pool *threads, struct error *error);
