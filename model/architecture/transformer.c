#include "model/architecture/transformer.h"

#include <stdlib.h>

#include "model/architecture/rope.h"
#include "model/architecture/sublayers/sublayer.h"

struct sublayer {
    struct norm norm;
    const struct sublayer_kind *kind;
    const void *self;
    struct norm out_norm; /* none without a gain */
};

struct layer {
    struct sublayer mixer;
    struct sublayer mlp;
};

struct transformer {
    struct embedding tokens; /* [vocabulary, width] */
    struct rope global_rope;
    struct rope local_rope;
    struct norm final_norm;
    struct linear head; /* width → vocabulary */

    struct activations stream;  /* [rows, width] */
    struct activations normed;  /* [rows, width] */
    struct activations *result; /* [rows, width], if any sublayer has a norm after it */
    struct activations kept;    /* [outputs, width] */
    struct activations hidden;  /* [outputs, width] */
    struct activations logits;  /* [outputs, vocabulary] */

    size_t layer_count;
    struct layer layers[];
};

/* out += out_norm(sublayer(norm(in))) */
static void add_sublayer(struct transformer *net, struct backend *backend,
                         const struct sublayer *sublayer, const struct activations *in,
                         struct activations *out)
{
    const struct backend_operations *op = backend->operations;
    op->normalise(backend, &sublayer->norm, EPILOGUE_STORE, in, &net->normed);

    if (sublayer->out_norm.gain == NULL) {
        sublayer->kind->forward(sublayer->self, backend, &net->normed, EPILOGUE_ADD, out);
    } else {
        sublayer->kind->forward(sublayer->self, backend, &net->normed, EPILOGUE_STORE, net->result);
        op->normalise(backend, &sublayer->out_norm, EPILOGUE_ADD, net->result, out);
    }
}

struct architecture_outputs transformer_forward(void *network, struct backend *backend)
{
    struct transformer *net = network;
    const struct backend_operations *op = backend->operations;
    struct activations *stream = &net->stream;

    op->embed(backend, &net->tokens, stream);
    op->rope_table(backend, net->global_rope.frequencies, &net->global_rope.table);
    if (net->local_rope.frequencies != NULL) {
        op->rope_table(backend, net->local_rope.frequencies, &net->local_rope.table);
    }

    for (size_t index = 0; index < net->layer_count; index++) {
        /* After the last mixer, only the rows whose outputs are wanted matter. */
        if (index + 1 == net->layer_count) {
            op->select(backend, SELECT_OUTPUTS, stream, &net->kept);
            stream = &net->kept;
        }
        add_sublayer(net, backend, &net->layers[index].mixer, &net->stream, stream);
        add_sublayer(net, backend, &net->layers[index].mlp, stream, stream);
    }

    op->normalise(backend, &net->final_norm, EPILOGUE_STORE, stream, &net->hidden);
    op->select(backend, SELECT_SCORED, &net->hidden, &net->normed);
    op->linear(backend, &net->head, EPILOGUE_STORE, &net->normed, &net->logits);
    return (struct architecture_outputs){.hidden = &net->hidden, .logits = &net->logits};
}

static struct sublayer load_sublayer(struct builder *builder, struct transformer *net,
                                     const struct sublayer_kind *kind,
                                     const struct sublayer_norms *norms,
                                     struct sublayer_place place)
{
    size_t width = builder->config.width;
    struct sublayer sublayer = {.kind = kind};

    loader_set_scope(builder->loader, "layers.%zu.", place.layer);
    sublayer.norm = builder_norm(builder, norms->before, width);
    if (norms->after != NULL) {
        sublayer.out_norm = builder_norm(builder, norms->after, width);
        net->result = builder_rows(builder, "result", width);
    }

    place.norm_name = norms->before;
    place.input = (struct linear_inputs){width, sublayer.norm.gain};
    sublayer.self = kind->load(builder, &place);
    return sublayer;
}

static void load_layer(struct builder *builder, struct transformer *net, size_t index)
{
    const struct family *family = builder->family;
    struct layer_plan plan = {
        .mixer = &sublayer_attention,
        .mixer_norms = {.before = "input_layernorm.weight"},
        .mlp = &sublayer_gated_mlp,
        .mlp_norms = {.before = "post_attention_layernorm.weight"},
    };
    if (family->plan_layer != NULL) {
        family->plan_layer(builder->loader, index, &plan);
    }

    struct layer *layer = &net->layers[index];
    struct sublayer_place place = {.layer = index, .outputs_only = index + 1 == net->layer_count};
    layer->mixer = load_sublayer(builder, net, plan.mixer, &plan.mixer_norms, place);
    place.outputs_only = false;
    layer->mlp = load_sublayer(builder, net, plan.mlp, &plan.mlp_norms, place);
}

static void load_ends(const struct builder *builder, struct transformer *net)
{
    const struct transformer_config *config = &builder->config;

    /* Running only the first layers would give text that looks like a bad model's. */
    loader_set_scope(builder->loader, "layers.%zu.", net->layer_count);
    if (loader_tensor(builder->loader, "input_layernorm.weight") != NULL) {
        loader_fail(builder->loader,
                    "the weights have more layers than \"num_hidden_layers\" (%zu) in config.json",
                    net->layer_count);
    }

    builder->loader->scope[0] = '\0';
    net->final_norm = builder_norm(builder, "norm.weight", config->width);

    struct linear_inputs normed = {config->width, net->final_norm.gain};
    struct linear_inputs entry = {config->width, config->tied_head ? normed.gains : NULL};
    net->head = builder_linear(builder, "embed_tokens", entry, config->vocabulary_size, false);
    net->tokens = (struct embedding){.table = net->head.weights, .scale = config->embedding_scale};
    if (config->tied_head) {
        loader_tie_head(builder->loader, "embed_tokens.weight");
    } else {
        net->head = builder_linear(builder, "lm_head", normed, config->vocabulary_size, false);
    }
}

/* Returns its frequencies, for the caller to free. */
static float *load_rope(const struct builder *builder, bool is_local, struct rope *rope)
{
    size_t head_size = builder->config.attention.head_size;
    float *frequencies = rope_frequencies(builder->family, builder->loader, head_size, is_local);
    rope->frequencies = loader_constants(builder->loader, frequencies, head_size / 2);
    rope->table = loader_rows(builder->loader, head_size);
    return frequencies;
}

static void allocate_activations(const struct builder *builder, struct transformer *net)
{
    const struct transformer_config *config = &builder->config;
    struct loader *loader = builder->loader;

    net->stream = loader_rows(loader, config->width);
    net->normed = loader_rows(loader, config->width);
    net->kept = loader_outputs(loader, config->width);
    net->hidden = loader_outputs(loader, config->width);
    net->logits = loader_outputs(loader, config->vocabulary_size);
}

void *transformer_load(const struct architecture *self, struct loader *loader,
                       struct architecture_shape *shape)
{
    const struct family *family = (const struct family *)self;
    struct transformer_config config = family_read_config(family, loader);
    size_t layer_count = config.attention.layer_count;
    struct transformer *net = loader_keep(loader, sizeof *net + layer_count * sizeof *net->layers);
    struct builder builder = {family,
                              config,
                              loader,
                              &shape->cache,
                              .global_rope = &net->global_rope,
                              .local_rope = &net->local_rope};
    net->layer_count = layer_count;
    loader->optional_prefix = "model.";

    builder.global_frequencies = load_rope(&builder, false, &net->global_rope);
    if (family->local_rope_base > 0) {
        builder.local_frequencies = load_rope(&builder, true, &net->local_rope);
    }
    for (size_t index = 0; index < layer_count; index++) {
        load_layer(&builder, net, index);
    }
    load_ends(&builder, net);
    allocate_activations(&builder, net);
    free(builder.local_frequencies);
    free(builder.global_frequencies);

    shape->vocabulary_size = config.vocabulary_size;
    shape->hidden_size = config.width;
    shape->context_length = config.attention.context_length;
    return net;
}
