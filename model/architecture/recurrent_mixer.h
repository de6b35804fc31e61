/* What the recurrent mixers have in common. */
#pragma once

#include "model/architecture/builder.h"

/* Reads its number of taps from config.json, and its weights from a module of the loader's scope,
 * and gives it a part of the state. */
struct convolution recurrent_mixer_convolution(struct builder *builder, const char *taps_key,
                                               size_t usual_taps, const char *module,
                                               size_t channels);

/* The end of a mixer. The state needs every row, but the last layer projects only the outputs. */
struct mixer_output {
    struct activations *mixed;
    struct activations *selected; /* NULL if all rows are wanted */
    struct linear projection;
};

/* The projection is "out_proj", in the loader's scope. */
struct mixer_output recurrent_mixer_output(struct builder *builder, size_t mixed_width,
                                           struct tiled_heads tiled, bool has_bias,
                                           bool outputs_only);

void recurrent_mixer_project(const struct mixer_output *output, struct backend *backend,
                             enum epilogue epilogue, struct activations *out);
