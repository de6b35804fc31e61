/* The MLP of Llama: down(activation(gate(x)) × up(x)). */
#include "model/architecture/adapted.h"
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

void *gated_mlp_load(struct builder *builder, struct linear_inputs input, size_t inner_width)
{
    const struct transformer_config *config = &builder->config;
    struct linear_inputs inner = {.count = inner_width};
    bool has_bias = config->mlp_bias;

    struct linear_part gate = {config->names.mlp_gate, .outputs = inner.count};
    struct linear_part up = {config->names.mlp_up, .outputs = inner.count};
    if (config->fuses_gate) {
        gate.module = "gate_up_proj";
        gate.fused = (struct row_selector){0, inner.count, 2 * inner.count};
        up = gate;
        up.fused.first = inner.count;
    }

    struct gated_mlp *mlp = loader_keep(builder->loader, sizeof *mlp);
    mlp->gated.activation = config->activation;
    mlp->gated.gate = adapted_linear(builder->loader, &gate, 1, input, has_bias);
    mlp->gated.up = adapted_linear(builder->loader, &up, 1, input, has_bias);
    mlp->down = builder_linear(builder, config->names.mlp_down, inner, config->width, has_bias);
    mlp->inner = builder_rows(builder, "inner", inner.count);
    return mlp;
}

static void *load(struct builder *builder, const struct sublayer_place *place)
{
    const struct transformer_config *config = &builder->config;
    bool borrows = place->layer >= config->storing_layer_count;
    size_t inner_width = borrows ? config->borrowing_inner_width : config->inner_width;

    loader_set_scope(builder->loader, "layers.%zu.%s.", place->layer, config->names.mlp);
    return gated_mlp_load(builder, place->input, inner_width);
}

const struct sublayer_kind sublayer_gated_mlp = {load, forward};
