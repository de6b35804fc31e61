#include "model/architecture/recurrent_mixer.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/architecture/adapted.h"

enum {
    MAX_TAPS = 64
};

/* They are stored as [channels, 1, taps]. */
static const float *load_taps(struct loader *loader, const char *module, size_t channels,
                              size_t taps)
{
    char *name = memory_format("%s.weight", module);
    size_t shape[] = {channels, 1, taps};
    const struct tensor *tensor = loader_checked_tensor(loader, name, shape, ARRAY_LENGTH(shape));
    free(name);

    size_t count = channels * taps;
    if (!loader_is_loading(loader)) {
        return loader_constants(loader, NULL, count);
    }

    float *stored = memory_allocate(count, sizeof *stored);
    float *by_tap = memory_allocate(count, sizeof *by_tap);
    loader->failed = !tensor_read_floats(tensor, 0, count, stored, loader->error);
    for (size_t i = 0; i < count; i++) {
        by_tap[i % taps * channels + i / taps] = stored[i];
    }

    const float *weights = loader_constants(loader, by_tap, count);
    free(by_tap);
    free(stored);
    return weights;
}

struct convolution recurrent_mixer_convolution(struct builder *builder, const char *taps_key,
                                               size_t usual_taps, const char *module,
                                               size_t channels)
{
    struct loader *loader = builder->loader;
    loader_require(loader, FEATURE_RECURRENT_LAYERS);

    size_t taps = loader_size(loader, taps_key, usual_taps, MAX_TAPS);
    if (taps < 2) {
        loader_fail(loader, "config.json: \"%s\" must be at least 2", taps_key);
    }

    struct convolution convolution = {.channels = channels, .taps = taps};
    convolution.weights = load_taps(loader, module, channels, taps);
    convolution.state_offset =
        cache_shape_add_state(builder->cache, convolution_state_floats(&convolution));
    return convolution;
}

struct mixer_output recurrent_mixer_output(struct builder *builder, size_t mixed_width,
                                           struct tiled_heads tiled, bool has_bias,
                                           bool outputs_only)
{
    struct linear_inputs mixed = {.count = mixed_width};
    struct mixer_output output = {.mixed = builder_rows(builder, "mixed", mixed_width)};
    output.selected = outputs_only ? builder_rows(builder, "selected", mixed_width) : NULL;

    struct linear_part part = {"out_proj", builder->config.width, .tiled = tiled};
    output.projection = adapted_linear(builder->loader, &part, 1, mixed, has_bias);
    return output;
}

void recurrent_mixer_project(const struct mixer_output *output, struct backend *backend,
                             enum epilogue epilogue, struct activations *out)
{
    const struct backend_operations *op = backend->operations;
    const struct activations *in = output->mixed;
    if (output->selected != NULL) {
        op->select(backend, SELECT_OUTPUTS, in, output->selected);
        in = output->selected;
    }
    op->linear(backend, &output->projection, epilogue, in, out);
}
