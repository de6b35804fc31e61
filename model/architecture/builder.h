/* What the transformer and its sublayers share while they are loaded. */
#pragma once

#include "model/architecture/family.h"

/* One set of RoPE's frequencies, and their table for the pass under way. */
struct rope {
    const float *frequencies; /* NULL when no layer uses it */
    struct activations table; /* [rows, head size] */
};

struct shared_buffer;

struct builder {
    const struct family *family;
    struct transformer_config config;
    struct loader *loader;
    struct cache_shape *cache;

    struct rope *global_rope;
    struct rope *local_rope;
    float *global_frequencies; /* in the host's memory */
    float *local_frequencies;  /* or NULL */

    struct shared_buffer *buffers;
};

/* These two read tensors of the loader's scope. */
struct norm builder_norm(const struct builder *builder, const char *name, size_t size);
struct linear builder_linear(const struct builder *builder, const char *module,
                             struct linear_inputs inputs, size_t outputs, bool has_bias);

/* Room for a value in every row of a pass. All who ask with one name and width get the same, so it
 * lasts only while their sublayer runs. */
struct activations *builder_rows(struct builder *builder, const char *name, size_t width);
