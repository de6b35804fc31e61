#include "model/architecture/builder.h"

#include <string.h>

struct shared_buffer {
    struct shared_buffer *next;
    const char *name;
    size_t width;
    struct activations activations;
};

struct norm builder_norm(const struct builder *builder, const char *name, size_t size)
{
    return (struct norm){
        .gain = loader_offset_vector(builder->loader, name, size, builder->family->gain_offset),
        .epsilon = builder->config.norm_epsilon,
    };
}

struct linear builder_linear(const struct builder *builder, const char *module,
                             struct linear_inputs inputs, size_t outputs, bool has_bias)
{
    struct linear_part part = {module, outputs};
    return loader_linear(builder->loader, &part, 1, inputs, has_bias);
}

struct activations *builder_rows(struct builder *builder, const char *name, size_t width)
{
    for (struct shared_buffer *buffer = builder->buffers; buffer != NULL; buffer = buffer->next) {
        if (buffer->width == width && strcmp(buffer->name, name) == 0) {
            return &buffer->activations;
        }
    }

    struct shared_buffer *buffer = loader_keep(builder->loader, sizeof *buffer);
    *buffer =
        (struct shared_buffer){builder->buffers, name, width, loader_rows(builder->loader, width)};
    builder->buffers = buffer;
    return &buffer->activations;
}
