/* The MLP of GPT-NeoX, which has no gate: down(activation(up(x))). */
#include "model/architecture/sublayers/sublayer.h"

struct plain_mlp {
    struct linear up; /* width → inner */
    enum epilogue activation;
    struct linear down; /* inner → width */
    struct activations *inner;
};

static void forward(const void *self, struct backend *backend, const struct activations *in,
                    enum epilogue epilogue, struct activations *out)
{
    const struct plain_mlp *mlp = self;
    const struct backend_operations *op = backend->operations;

    op->linear(backend, &mlp->up, mlp->activation, in, mlp->inner);
    op->linear(backend, &mlp->down, epilogue, mlp->inner, out);
}

static void *load(struct builder *builder, const struct sublayer_place *place)
{
    const struct transformer_config *config = &builder->config;
    struct linear_inputs inner = {.count = config->inner_width};
    bool has_bias = config->mlp_bias;

    struct plain_mlp *mlp = loader_keep(builder->loader, sizeof *mlp);
    loader_set_scope(builder->loader, "layers.%zu.mlp.", place->layer);
    mlp->activation = config->activation;
    mlp->up = builder_linear(builder, "dense_h_to_4h", place->input, inner.count, has_bias);
    mlp->down = builder_linear(builder, "dense_4h_to_h", inner, config->width, has_bias);
    mlp->inner = builder_rows(builder, "inner", inner.count);
    return mlp;
}

const struct sublayer_kind sublayer_plain_mlp = {load, forward};
