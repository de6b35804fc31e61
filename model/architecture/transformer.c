#include "model/architecture/transformer.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/architecture/adapted.h"
#include "model/architecture/sublayers/sublayer.h"
#include "model/architecture/unread_weights.h"

struct sublayer {
    struct norm norm; /* none without a gain */
    const struct sublayer_kind *kind;
    const void *self;
    struct norm out_norm; /* likewise */
};

struct layer {
    struct sublayer mixer;
    struct sublayer mlp;
    struct sublayer embedding; /* none without a kind */
    struct scaling scale;      /* of the stream, at the end */
};

struct transformer {
    struct embedding tokens; /* [vocabulary, width] */
    struct rope global_rope;
    struct rope local_rope;
    struct norm final_norm;
    struct linear head; /* width → vocabulary */

    struct scaling residual; /* of what a sublayer adds */
    struct scaling logit_scale;
    struct scaling logit_cap;

    struct activations stream;  /* [rows, width] */
    struct activations normed;  /* [rows, width] */
    struct activations *result; /* [rows, width], if a sublayer's result is not added as it is */
    struct activations *before; /* [rows, width], if the MLPs are parallel to the mixers */
    struct activations kept;    /* [outputs, width] */
    struct activations hidden;  /* [outputs, width] */
    struct activations logits;  /* [outputs, vocabulary] */

    size_t storing_layer_count; /* see transformer_config */
    size_t layer_count;
    struct layer layers[];
};

/* out += out_norm(sublayer(norm(in))) */
static void add_sublayer(struct transformer *net, struct backend *backend,
                         const struct sublayer *sublayer, const struct activations *in,
                         struct activations *out)
{
    const struct backend_operations *op = backend->operations;
    if (sublayer->norm.gain != NULL) {
        op->normalise(backend, &sublayer->norm, EPILOGUE_STORE, in, &net->normed);
        in = &net->normed;
    }

    if (sublayer->out_norm.gain != NULL) {
        sublayer->kind->forward(sublayer->self, backend, in, EPILOGUE_STORE, net->result);
        op->normalise(backend, &sublayer->out_norm, EPILOGUE_ADD, net->result, out);
    } else if (net->residual.factor != 1) {
        sublayer->kind->forward(sublayer->self, backend, in, EPILOGUE_STORE, net->result);
        op->rescale(backend, &net->residual, EPILOGUE_ADD, net->result, out);
    } else {
        sublayer->kind->forward(sublayer->self, backend, in, EPILOGUE_ADD, out);
    }
}

/* `stream` is `in`, or the outputs among its rows. */
static void run_layer(struct transformer *net, struct backend *backend, const struct layer *layer,
                      const struct activations *in, struct activations *stream)
{
    static const struct scaling copy = {.factor = 1};
    if (net->before != NULL) {
        backend->operations->rescale(backend, &copy, EPILOGUE_STORE, stream, net->before);
    }

    add_sublayer(net, backend, &layer->mixer, in, stream);
    add_sublayer(net, backend, &layer->mlp, net->before != NULL ? net->before : stream, stream);
    if (layer->embedding.kind != NULL) {
        add_sublayer(net, backend, &layer->embedding, stream, stream);
    }
    if (layer->scale.factor != 1) {
        backend->operations->rescale(backend, &layer->scale, EPILOGUE_STORE, stream, stream);
    }
}

static void fill_rope_table(struct backend *backend, struct rope *rope)
{
    if (rope->count > 0) {
        backend->operations->rope_table(backend, &rope->rotary, &rope->table);
    }
}

static void compute_logits(struct transformer *net, struct backend *backend)
{
    const struct backend_operations *op = backend->operations;
    op->select(backend, SELECT_SCORED, &net->hidden, &net->normed);

    /* The head has no bias, and far fewer inputs than outputs. */
    if (net->logit_scale.factor != 1) {
        op->rescale(backend, &net->logit_scale, EPILOGUE_STORE, &net->normed, &net->normed);
    }
    op->linear(backend, &net->head, EPILOGUE_STORE, &net->normed, &net->logits);
    if (net->logit_cap.cap > 0) {
        op->rescale(backend, &net->logit_cap, EPILOGUE_STORE, &net->logits, &net->logits);
    }
}

struct architecture_outputs transformer_forward(void *network, struct backend *backend)
{
    struct transformer *net = network;
    const struct backend_operations *op = backend->operations;
    struct activations *stream = &net->stream;

    op->embed(backend, &net->tokens, stream);
    fill_rope_table(backend, &net->global_rope);
    fill_rope_table(backend, &net->local_rope);

    for (size_t index = 0; index < net->layer_count; index++) {
        const struct activations *in = stream;

        /* After the last mixer that stores, only the rows whose outputs are wanted matter. */
        if (index + 1 == net->storing_layer_count) {
            op->select(backend, SELECT_OUTPUTS, stream, &net->kept);
            stream = &net->kept;
        }
        run_layer(net, backend, &net->layers[index], in, stream);
    }

    op->normalise(backend, &net->final_norm, EPILOGUE_STORE, stream, &net->hidden);
    compute_logits(net, backend);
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
    if (norms->before != NULL) {
        sublayer.norm = builder_norm(builder, norms->before, width);
    }
    if (norms->after != NULL) {
        sublayer.out_norm = builder_norm(builder, norms->after, width);
    }
    if (norms->after != NULL || builder->config.residual_scale != 1) {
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
    bool has_experts = expert_config_has_layer(&builder->config.experts, index);
    struct layer_plan plan = {
        .mixer = &sublayer_attention,
        .mixer_norms = {.before = "input_layernorm.weight"},
        .mlp = has_experts ? &sublayer_experts : &sublayer_gated_mlp,
        .mlp_norms = {.before = "post_attention_layernorm.weight"},
    };
    if (family->plan_layer != NULL) {
        family->plan_layer(builder->loader, index, &plan);
    }

    struct layer *layer = &net->layers[index];
    struct sublayer_place place = {.layer = index,
                                   .outputs_only = index + 1 == net->storing_layer_count};
    layer->mixer = load_sublayer(builder, net, plan.mixer, &plan.mixer_norms, place);
    place.outputs_only = false;
    layer->mlp = load_sublayer(builder, net, plan.mlp, &plan.mlp_norms, place);
    if (builder->config.layer_embedding_width > 0) {
        struct sublayer_norms norms = {.after = "post_per_layer_input_norm.weight"};
        layer->embedding = load_sublayer(builder, net, &sublayer_layer_embedding, &norms, place);
    }

    layer->scale.factor = 1;
    if (plan.stream_scale != NULL) {
        loader_require(builder->loader, FEATURE_MULTIPLIERS);
        loader_set_scope(builder->loader, "layers.%zu.", index);
        layer->scale.factor = loader_scalar(builder->loader, plan.stream_scale);
    }
}

/* Returns the most logits that a row may have. */
static size_t load_ends(const struct builder *builder, struct transformer *net)
{
    const struct transformer_config *config = &builder->config;
    const struct module_names *names = &config->names;

    /* Running only the first layers would give text that looks like a bad model's. */
    loader_set_scope(builder->loader, "layers.%zu.", net->layer_count);
    if (loader_tensor(builder->loader, "input_layernorm.weight") != NULL &&
        !unread_weights_is_prediction_layer(builder->loader)) {
        loader_fail(builder->loader,
                    "the weights have more layers than \"num_hidden_layers\" (%zu) in config.json",
                    net->layer_count);
    }

    builder->loader->scope[0] = '\0';
    net->final_norm = builder_norm(builder, names->final_norm, config->width);

    struct linear_inputs normed = {config->width, net->final_norm.gain};
    struct linear_inputs entry = {config->width, config->tied_head ? normed.gains : NULL};
    struct linear_part part = {names->embedding, .outputs = config->vocabulary_size};
    net->head = loader_linear(builder->loader, &part, 1, entry, false);
    net->tokens = (struct embedding){.table = net->head.weights, .scale = config->embedding_scale};
    if (config->tied_head) {
        char *table_name = memory_format("%s.weight", names->embedding);
        loader_tie_head(builder->loader, table_name);
        free(table_name);
    } else {
        part.module = names->head;
        net->head = loader_linear(builder->loader, &part, 1, normed, false);
    }

    struct model_ends ends = {names->embedding,        names->head,
                              config->vocabulary_size, normed,
                              config->tied_head,       config->layer_embedding_width > 0};
    return adapted_ends(builder->loader, &ends, &net->tokens, &net->head);
}

static void allocate_activations(struct builder *builder, size_t logit_count,
                                 struct transformer *net)
{
    const struct transformer_config *config = &builder->config;
    struct loader *loader = builder->loader;

    net->stream = loader_rows(loader, config->width);
    net->normed = loader_rows(loader, config->width);
    net->kept = loader_outputs(loader, config->width);
    net->hidden = loader_outputs(loader, config->width);
    net->logits = loader_outputs(loader, logit_count);
    if (config->is_parallel) {
        loader_require(loader, FEATURE_PARALLEL_RESIDUAL);
        net->before = builder_rows(builder, "before", config->width);
    }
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
                              .local_rope = &net->local_rope,
                              .tokens = &net->tokens};
    net->layer_count = layer_count;
    net->storing_layer_count = config.storing_layer_count;
    net->residual.factor = config.residual_scale;
    net->logit_scale.factor = config.logit_scale;
    net->logit_cap = (struct scaling){.factor = 1, .cap = config.logit_cap};
    loader->optional_prefix = config.names.prefix;

    for (size_t index = 0; index < layer_count; index++) {
        load_layer(&builder, net, index);
    }
    if (shape->cache.group_count == 0) {
        loader_fail(loader, "config.json: a model without any layer of attention is not supported");
    }
    shape->vocabulary_size = load_ends(&builder, net);
    allocate_activations(&builder, shape->vocabulary_size, net);

    shape->hidden_size = config.width;
    shape->context_length = config.attention.context_length;
    shape->short_length = net->global_rope.short_length;
    if (family->pads_placeholders && loader_is_wrapped(loader)) {
        shape->placeholders = placeholders_read(loader, config.vocabulary_size);
    }
    return net;
}
