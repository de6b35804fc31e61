/* LFM2's mixer: a convolution over the last few positions, between two gates. */
#include "model/architecture/recurrent_mixer.h"
#include "model/architecture/sublayers/sublayer.h"

struct short_convolution {
    struct linear to_channels; /* width → 3 × width */
    struct convolution convolution;
    struct mixer_output output; /* width → width */

    struct activations *projected;
};

static void forward(const void *self, struct backend *backend, const struct activations *in,
                    enum epilogue epilogue, struct activations *out)
{
    const struct short_convolution *mixer = self;
    const struct backend_operations *op = backend->operations;

    op->linear(backend, &mixer->to_channels, EPILOGUE_STORE, in, mixer->projected);
    op->convolve(backend, &mixer->convolution, mixer->projected, mixer->output.mixed);
    recurrent_mixer_project(&mixer->output, backend, epilogue, out);
}

static void *load(struct builder *builder, const struct sublayer_place *place)
{
    struct loader *loader = builder->loader;
    size_t width = builder->config.width;
    bool has_bias = loader_flag(loader, "conv_bias", false);

    struct short_convolution *mixer = loader_keep(loader, sizeof *mixer);
    loader_set_scope(loader, "layers.%zu.conv.", place->layer);
    mixer->convolution = recurrent_mixer_convolution(builder, "conv_L_cache", 3, "conv", width);
    mixer->convolution.bias = has_bias ? loader_vector(loader, "conv.bias", width) : NULL;
    mixer->convolution.has_gates = true;

    mixer->to_channels = builder_linear(builder, "in_proj", place->input, 3 * width, has_bias);
    mixer->projected = builder_rows(builder, "projected", 3 * width);
    mixer->output = recurrent_mixer_output(builder, width, (struct tiled_heads){0}, has_bias,
                                           place->outputs_only);
    return mixer;
}

const struct sublayer_kind sublayer_short_convolution = {load, forward};
