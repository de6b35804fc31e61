#include "model/architecture/builder.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/architecture/adapted.h"

struct shared_buffer {
    struct shared_buffer *next;
    const char *name;
    size_t count;
    size_t width;
    struct activations activations;
};

struct norm builder_norm(const struct builder *builder, const char *name, size_t size)
{
    struct norm norm = {
        .gain = loader_offset_vector(builder->loader, name, size, builder->config.gain_offset),
        .epsilon = builder->config.norm_epsilon,
    };
    if (builder->family->has_layer_norms) {
        int module_size = (int)(strrchr(name, '.') - name);
        char *bias_name = memory_format("%.*s.bias", module_size, name);
        norm.bias = loader_vector(builder->loader, bias_name, size);
        free(bias_name);
    }
    return norm;
}

struct linear builder_linear(const struct builder *builder, const char *module,
                             struct linear_inputs inputs, size_t outputs, bool has_bias)
{
    struct linear_part part = {module, .outputs = outputs};
    return adapted_linear(builder->loader, &part, 1, inputs, has_bias);
}

struct activations *builder_rows(struct builder *builder, const char *name, size_t width)
{
    return builder_rows_each(builder, name, 1, width);
}

struct activations *builder_rows_each(struct builder *builder, const char *name, size_t count,
                                      size_t width)
{
    for (struct shared_buffer *buffer = builder->buffers; buffer != NULL; buffer = buffer->next) {
        if (buffer->count == count && buffer->width == width && strcmp(buffer->name, name) == 0) {
            return &buffer->activations;
        }
    }

    struct shared_buffer *buffer = loader_keep(builder->loader, sizeof *buffer);
    *buffer = (struct shared_buffer){builder->buffers, name, count, width,
                                     loader_rows_each(builder->loader, count, width)};
    builder->buffers = buffer;
    return &buffer->activations;
}

const struct rope *builder_rope(struct builder *builder, bool is_local, size_t head_size)
{
    bool has_own = is_local && builder->family->local_rope_base > 0;
    struct rope *rope = has_own ? builder->local_rope : builder->global_rope;
    if (rope->count == 0) {
        rope_load(builder->family, builder->loader, head_size, has_own, rope);
    }
    return rope;
}
