/* The MLP of Llama: down(activation(gate(x)) × up(x)). */
#include "model/architecture/sublayers/sublayer.h"

struct gated_mlp {
    struct gated_linear gated; /* width → inner */
    struct linear down;        /* inner → width */
    struct activations *inner;
};

static void forward(const void *self, struct backend *backend, const struct activations *in,
                    enum epilogue epilogue, struct activations *out)
{
    const struct gated_mlp *mlp = self;
    const struct backend_operations *op = backend->operations;

    op->gated_linear(backend, &mlp->gated, in, mlp->inner);
    op->linear(backend, &mlp->down, epilogue, mlp->inner, out);
}

static void *load(struct builder *builder, const struct sublayer_place *place)
{
    const struct transformer_config *config = &builder->config;
    struct linear_inputs inner = {.count = config->inner_width};
    bool has_bias = config->mlp_bias;

    struct gated_mlp *mlp = loader_keep(builder->loader, sizeof *mlp);
    loader_set_scope(builder->loader, "layers.%zu.mlp.", place->layer);
    mlp->gated.activation = config->activation;
    mlp->gated.gate = builder_linear(builder, "gate_proj", place->input, inner.count, has_bias);
    mlp->gated.up = builder_linear(builder, "up_proj", place->input, inner.count, has_bias);
    mlp->down = builder_linear(builder, "down_proj", inner, config->width, has_bias);
    mlp->inner = builder_rows(builder, "inner", inner.count);
    return mlp;
}

const struct sublayer_kind sublayer_gated_mlp = {load, forward};
