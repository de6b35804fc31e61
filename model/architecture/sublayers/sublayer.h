/* A layer of the transformer has two sublayers, each of which adds to the stream: a mixer, which
 * carries information between positions, and an MLP, which works on each position alone. A kind of
 * sublayer is one file of this folder, and a family names the kinds that it uses. */
#pragma once

#include "model/architecture/builder.h"

/* Where a sublayer stands. */
struct sublayer_place {
    size_t layer;
    const char *norm_name;      /* of the norm before it, within the layer; or NULL */
    struct linear_inputs input; /* what that norm gives */

    /* Of the last mixer that stores: it takes every row of the pass, but gives only the outputs. */
    bool outputs_only;
};

struct sublayer_kind {
    /* Returns its weights and buffers, from `loader_keep`, even if the loader has failed. */
    void *(*load)(struct builder *builder, const struct sublayer_place *place);

    /* The epilogue is EPILOGUE_STORE or EPILOGUE_ADD. `out` is not `in`. */
    void (*forward)(const void *self, struct backend *backend, const struct activations *in,
                    enum epilogue epilogue, struct activations *out);
};

extern const struct sublayer_kind sublayer_attention;
extern const struct sublayer_kind sublayer_experts;
extern const struct sublayer_kind sublayer_delta_net;
extern const struct sublayer_kind sublayer_fused_delta_net; /* stored as in Qwen3-Next */
extern const struct sublayer_kind sublayer_short_convolution;
extern const struct sublayer_kind sublayer_gated_mlp;
extern const struct sublayer_kind sublayer_layer_embedding;
extern const struct sublayer_kind sublayer_mlp_and_experts;
extern const struct sublayer_kind sublayer_plain_mlp;

/* A `sublayer_gated_mlp` of any width, from the loader's scope. */
void *gated_mlp_load(struct builder *builder, struct linear_inputs input, size_t inner_width);
