/* What the transformer and its sublayers share while they are loaded. */
#pragma once

#include "model/architecture/family.h"
#include "model/architecture/rope.h"

struct shared_buffer;

struct builder {
    const struct family *family;
    struct transformer_config config;
    struct loader *loader;
    struct cache_shape *cache;

    struct rope *global_rope; /* see builder_rope */
    struct rope *local_rope;

    const struct embedding *tokens; /* it is filled in after the layers */

    /* Of the last layers so far that store keys and values; NULL if there are none. */
    const struct attention *last_global_attention;
    const struct attention *last_local_attention;

    struct shared_buffer *buffers;
};

/* These two read tensors of the loader's scope. A norm is named by its gain, "….weight". */
struct norm builder_norm(const struct builder *builder, const char *name, size_t size);
struct linear builder_linear(const struct builder *builder, const char *module,
                             struct linear_inputs inputs, size_t outputs, bool has_bias);

/* Room for a value in every row of a pass. All who ask with one name and width get the same, so it
 * lasts only while their sublayer runs. */
struct activations *builder_rows(struct builder *builder, const char *name, size_t width);
/* The same with `count` rows for every row of a pass. */
struct activations *builder_rows_each(struct builder *builder, const char *name, size_t count,
                                      size_t width);

/* The RoPE of a local or a global layer, which is loaded when it is first asked for. */
const struct rope *builder_rope(struct builder *builder, bool is_local, size_t head_size);
