/* A mixture of experts: a router chooses a few gated MLPs for each row, and weighs their outputs.
 * A shared expert, which every row uses, may be added to them. */
#include "model/architecture/adapted_experts.h"
#include "model/architecture/expert_weights.h"
#include "model/architecture/sublayers/sublayer.h"

struct mixture {
    struct linear to_logits; /* width → experts */
    struct router router;
    struct experts experts;
    struct expert *all; /* those experts, for adapters to be added to */

    struct activations *logits; /* [rows, experts] */
    struct activations *routes; /* [rows, 2 × chosen] */
};

struct expert_mlp {
    struct mixture routed;

    /* The shared expert, if any: with a gate it is a mixture of one, and otherwise a plain MLP. */
    struct mixture gated_shared;
    const void *plain_shared;
};

static void mix(const struct mixture *mixture, struct backend *backend,
                const struct activations *in, enum epilogue epilogue, struct activations *out)
{
    const struct backend_operations *op = backend->operations;

    op->linear(backend, &mixture->to_logits, EPILOGUE_STORE, in, mixture->logits);
    op->route(backend, &mixture->router, mixture->logits, mixture->routes);
    op->mix_experts(backend, &mixture->experts, mixture->routes, epilogue, in, out);
}

static void forward(const void *self, struct backend *backend, const struct activations *in,
                    enum epilogue epilogue, struct activations *out)
{
    const struct expert_mlp *mlp = self;

    mix(&mlp->routed, backend, in, epilogue, out);
    if (mlp->gated_shared.experts.count > 0) {
        mix(&mlp->gated_shared, backend, in, EPILOGUE_ADD, out);
    }
    if (mlp->plain_shared != NULL) {
        sublayer_gated_mlp.forward(mlp->plain_shared, backend, in, EPILOGUE_ADD, out);
    }
}

static struct mixture load_mixture(struct builder *builder, const struct expert_source *source,
                                   const char *router_module, struct router router)
{
    struct mixture mixture = {.router = router};
    mixture.to_logits = expert_weights_load_router(builder->loader, source, router_module);
    mixture.all = expert_weights_load(builder->loader, source);
    mixture.experts.all = mixture.all;
    mixture.experts.count = source->count;
    mixture.experts.activation = builder->config.activation;
    mixture.experts.clamp = builder->config.experts.clamp;

    mixture.experts.inner =
        builder_rows_each(builder, "inner", router.chosen_count, source->inner_width);
    mixture.logits = builder_rows(builder, "expert logits", source->count);
    mixture.routes = builder_rows(builder, "routes", 2 * router.chosen_count);
    return mixture;
}

static void adapt(struct loader *loader, const struct expert_source *source,
                  const char *router_module, struct mixture *mixture)
{
    adapted_router(loader, source, router_module, &mixture->to_logits);
    adapted_experts(loader, source, mixture->router.chosen_count, mixture->all);
}

static struct mixture load_gated_shared(struct builder *builder, const struct sublayer_place *place)
{
    const struct expert_config *config = &builder->config.experts;
    struct expert_source source = {
        .names = expert_names_usual,
        .only_module = config->shared_module,
        .count = 1,
        .input = place->input,
        .inner_width = config->shared_width,
    };
    struct router router = {ROUTER_SIGMOID, .chosen_count = 1, .scale = 1};
    struct mixture mixture = load_mixture(builder, &source, config->shared_gate, router);
    adapt(builder->loader, &source, config->shared_gate, &mixture);
    return mixture;
}

static void *load(struct builder *builder, const struct sublayer_place *place)
{
    const struct expert_config *config = &builder->config.experts;
    struct loader *loader = builder->loader;
    struct expert_mlp *mlp = loader_keep(loader, sizeof *mlp);
    loader_require(loader, FEATURE_EXPERTS);

    struct expert_source source = {
        .names = expert_weights_find(loader, config->names, place->layer),
        .count = config->count,
        .input = place->input,
        .inner_width = config->inner_width,
    };
    mlp->routed = load_mixture(builder, &source, source.names->router, config->router);
    if (config->choice_bias != NULL) {
        mlp->routed.router.choice_bias = loader_vector(loader, config->choice_bias, config->count);
    }

    if (config->shared_gate != NULL) {
        mlp->gated_shared = load_gated_shared(builder, place);
    } else if (config->shared_width > 0) {
        loader_set_scope(loader, "layers.%zu.%s%s.", place->layer, source.names->scope,
                         config->shared_module);
        mlp->plain_shared = gated_mlp_load(builder, place->input, config->shared_width);
    }

    for (source.names = config->names; source.names->scope != NULL; source.names++) {
        loader_set_scope(loader, "layers.%zu.%s", place->layer, source.names->scope);
        adapt(loader, &source, source.names->router, &mlp->routed);
    }
    return mlp;
}

const struct sublayer_kind sublayer_experts = {load, forward};
