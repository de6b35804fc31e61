/* Gemma 4's experts, beside a gated MLP. It takes the stream as it is, since the MLP, the router
 * and the experts each have their own norm before them. The two results are normalised apart. */
#include <math.h>

#include "model/architecture/adapted_experts.h"
#include "model/architecture/expert_weights.h"
#include "model/architecture/sublayers/sublayer.h"

struct branch_norms {
    struct norm before;
    struct norm after;
};

struct mlp_and_experts {
    struct branch_norms mlp_norms;
    const void *mlp;

    struct norm router_norm;
    struct linear to_logits; /* width → experts */
    struct scaling logit_scale;
    struct router router;

    struct branch_norms expert_norms;
    struct experts experts;

    struct activations *normed; /* [rows, width] */
    struct activations *result; /* [rows, width] */
    struct activations *logits; /* [rows, experts] */
    struct activations *routes; /* [rows, 2 × chosen] */
};

static void forward(const void *self, struct backend *backend, const struct activations *in,
                    enum epilogue epilogue, struct activations *out)
{
    const struct mlp_and_experts *both = self;
    const struct backend_operations *op = backend->operations;

    op->normalise(backend, &both->mlp_norms.before, EPILOGUE_STORE, in, both->normed);
    sublayer_gated_mlp.forward(both->mlp, backend, both->normed, EPILOGUE_STORE, both->result);
    op->normalise(backend, &both->mlp_norms.after, epilogue, both->result, out);

    op->normalise(backend, &both->router_norm, EPILOGUE_STORE, in, both->normed);
    op->linear(backend, &both->to_logits, EPILOGUE_STORE, both->normed, both->logits);
    op->rescale(backend, &both->logit_scale, EPILOGUE_STORE, both->logits, both->logits);
    op->route(backend, &both->router, both->logits, both->routes);

    op->normalise(backend, &both->expert_norms.before, EPILOGUE_STORE, in, both->normed);
    op->mix_experts(backend, &both->experts, both->routes, EPILOGUE_STORE, both->normed,
                    both->result);
    op->normalise(backend, &both->expert_norms.after, EPILOGUE_ADD, both->result, out);
}

static void load_experts(struct builder *builder, struct mlp_and_experts *both)
{
    const struct expert_config *config = &builder->config.experts;
    struct loader *loader = builder->loader;
    size_t width = builder->config.width;
    size_t chosen_count = config->router.chosen_count;

    both->expert_norms.before = builder_norm(builder, "pre_feedforward_layernorm_2.weight", width);
    both->expert_norms.after = builder_norm(builder, "post_feedforward_layernorm_2.weight", width);
    struct expert_source source = {
        .names = config->names,
        .count = config->count,
        .input = {width, both->expert_norms.before.gain},
        .inner_width = config->inner_width,
    };
    struct expert *experts = expert_weights_load(loader, &source);
    adapted_experts(loader, &source, config->router.chosen_count, experts);
    both->experts.all = experts;
    both->experts.count = config->count;
    both->experts.activation = builder->config.activation;
    both->experts.inner = builder_rows_each(builder, "inner", chosen_count, config->inner_width);

    both->router_norm = builder_norm(builder, "router.scale", width);
    both->to_logits = expert_weights_load_router(loader, &source, config->names->router);
    adapted_router(loader, &source, config->names->router, &both->to_logits);
    both->logit_scale.factor = (float)(1 / sqrt((double)width));
    both->router = config->router;
    both->router.expert_scales = loader_vector(loader, "router.per_expert_scale", config->count);
    both->logits = builder_rows(builder, "expert logits", config->count);
    both->routes = builder_rows(builder, "routes", 2 * chosen_count);
}

static void *load(struct builder *builder, const struct sublayer_place *place)
{
    size_t width = builder->config.width;
    struct mlp_and_experts *both = loader_keep(builder->loader, sizeof *both);
    loader_require(builder->loader, FEATURE_EXPERTS);

    loader_set_scope(builder->loader, "layers.%zu.", place->layer);
    both->mlp_norms.before = builder_norm(builder, "pre_feedforward_layernorm.weight", width);
    both->mlp_norms.after = builder_norm(builder, "post_feedforward_layernorm_1.weight", width);
    load_experts(builder, both);

    struct sublayer_place mlp_place = {place->layer, .input = {width, both->mlp_norms.before.gain}};
    both->mlp = sublayer_gated_mlp.load(builder, &mlp_place);
    both->normed = builder_rows(builder, "branch input", width);
    both->result = builder_rows(builder, "branch result", width);
    return both;
}

const struct sublayer_kind sublayer_mlp_and_experts = {load, forward};
