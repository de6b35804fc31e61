#include "model/architecture/transformer.h"

#include <stdlib.h>

#include "base/memory.h"
#include "model/architecture/key_statistics.h"
#include "model/architecture/rope.h"

struct layer {
    struct norm attention_norm;
    struct linear qkv; /* width → (heads + 2 × kv heads) × head size */
    struct attention attention;
    struct linear attention_out;    /* heads × head size → width */
    struct norm attention_out_norm; /* none without a gain */

    struct norm mlp_norm;
    struct gated_linear gated; /* width → inner */
    struct linear down;        /* inner → width */
    struct norm mlp_out_norm;
};

struct rope {
    const float *frequencies; /* NULL when no layer uses it */
    struct activations table; /* [rows, head size] */
};

struct transformer {
    struct embedding tokens; /* [vocabulary, width] */
    struct rope global_rope;
    struct rope local_rope;
    struct norm final_norm;
    struct linear head; /* width → vocabulary */

    struct activations stream; /* [rows, width] */
    struct activations normed; /* [rows, width] */
    struct activations qkv;    /* [rows, (heads + 2 × kv heads) × head size] */
    struct activations mixed;  /* [rows, heads × head size] */
    struct activations inner;  /* [rows, inner] */
    struct activations kept;   /* [outputs, width] */
    struct activations hidden; /* [outputs, width] */
    struct activations logits; /* [outputs, vocabulary] */

    size_t layer_count;
    struct layer layers[];
};

/* stream += norm(in · linear), or without the norm if it has no gain. */
static void add_block(struct transformer *net, struct backend *backend, const struct linear *linear,
                      const struct norm *norm, const struct activations *in,
                      struct activations *stream)
{
    const struct backend_operations *op = backend->operations;
    if (norm->gain == NULL) {
        op->linear(backend, linear, EPILOGUE_ADD, in, stream);
    } else {
        op->linear(backend, linear, EPILOGUE_STORE, in, &net->normed);
        op->normalise(backend, norm, EPILOGUE_ADD, &net->normed, stream);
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
        const struct layer *layer = &net->layers[index];

        op->normalise(backend, &layer->attention_norm, EPILOGUE_STORE, stream, &net->normed);
        op->linear(backend, &layer->qkv, EPILOGUE_STORE, &net->normed, &net->qkv);
        op->attend(backend, &layer->attention, &net->qkv, &net->mixed);
        if (layer->attention.outputs_only) {
            op->select(backend, SELECT_OUTPUTS, stream, &net->kept);
            stream = &net->kept;
        }
        add_block(net, backend, &layer->attention_out, &layer->attention_out_norm, &net->mixed,
                  stream);

        op->normalise(backend, &layer->mlp_norm, EPILOGUE_STORE, stream, &net->normed);
        op->gated_linear(backend, &layer->gated, &net->normed, &net->inner);
        add_block(net, backend, &layer->down, &layer->mlp_out_norm, &net->inner, stream);
    }

    op->normalise(backend, &net->final_norm, EPILOGUE_STORE, stream, &net->hidden);
    op->select(backend, SELECT_SCORED, &net->hidden, &net->normed);
    op->linear(backend, &net->head, EPILOGUE_STORE, &net->normed, &net->logits);
    return (struct architecture_outputs){.hidden = &net->hidden, .logits = &net->logits};
}

struct builder {
    const struct family *family;
    struct transformer_config config;
    struct loader *loader;
    struct transformer *net;
    struct cache_shape *cache;
    float *global_frequencies;
    float *local_frequencies; /* or NULL */
};

static struct norm load_norm(const struct builder *builder, const char *name, size_t size)
{
    return (struct norm){
        .gain = loader_offset_vector(builder->loader, name, size, builder->family->gain_offset),
        .epsilon = builder->config.norm_epsilon,
    };
}

static struct linear load_linear(const struct builder *builder, const char *module,
                                 struct linear_inputs inputs, size_t outputs, bool has_bias)
{
    struct linear_part part = {module, outputs};
    return loader_linear(builder->loader, &part, 1, inputs, has_bias);
}

static void load_key_statistics(const struct builder *builder, size_t index,
                                const float *frequencies, struct attention *attention)
{
    struct loader *loader = builder->loader;
    loader_set_scope(loader, "layers.%zu.", index);
    struct key_sources sources = {
        .shape = &builder->config.attention,
        .input_gain = loader_tensor(loader, "input_layernorm.weight"),
        .gain_offset = builder->family->gain_offset,
        .layout = MATRIX_BY_OUTPUT,
        .queries.weights = loader_tensor(loader, "self_attn.q_proj.weight"),
        .keys.weights = loader_tensor(loader, "self_attn.k_proj.weight"),
        .frequencies = frequencies,
    };
    if (builder->config.qkv_bias) {
        sources.queries.bias = loader_tensor(loader, "self_attn.q_proj.bias");
        sources.keys.bias = loader_tensor(loader, "self_attn.k_proj.bias");
    }
    if (builder->family->normalises_heads) {
        sources.queries.gain = loader_tensor(loader, "self_attn.q_norm.weight");
        sources.keys.gain = loader_tensor(loader, "self_attn.k_norm.weight");
    }
    key_statistics_load(loader, &sources, attention);
}

static void load_attention(const struct builder *builder, size_t index, struct layer *layer)
{
    const struct transformer_config *config = &builder->config;
    size_t head_size = config->attention.head_size;
    size_t query_width = config->attention.head_count * head_size;
    size_t key_width = config->attention.kv_head_count * head_size;

    size_t window = family_layer_window(builder->family, config, builder->loader, index);
    bool has_local_rope = window > 0 && builder->family->local_rope_base > 0;
    layer->attention = (struct attention){
        .scale = config->attention_scale,
        .window = window,
        /* Of the last layer, other rows need only the keys and values. */
        .outputs_only = index + 1 == config->attention.layer_count,
        .rope_table =
            has_local_rope ? &builder->net->local_rope.table : &builder->net->global_rope.table,
    };
    cache_shape_add_layer(builder->cache, &config->attention, &layer->attention);

    loader_set_scope(builder->loader, "layers.%zu.self_attn.", index);
    struct linear_part qkv[] = {
        {"q_proj", query_width}, {"k_proj", key_width}, {"v_proj", key_width}};
    struct linear_inputs normed = {config->width, layer->attention_norm.gain};
    layer->qkv = loader_linear(builder->loader, qkv, ARRAY_LENGTH(qkv), normed, config->qkv_bias);
    if (builder->family->normalises_heads) {
        layer->attention.query_norm = load_norm(builder, "q_norm.weight", head_size);
        layer->attention.key_norm = load_norm(builder, "k_norm.weight", head_size);
    }
    struct linear_inputs mixed = {.count = query_width};
    layer->attention_out =
        load_linear(builder, "o_proj", mixed, config->width, config->attention_out_bias);

    const float *frequencies =
        has_local_rope ? builder->local_frequencies : builder->global_frequencies;
    load_key_statistics(builder, index, frequencies, &layer->attention);
}

static void load_layer(const struct builder *builder, size_t index, struct layer *layer)
{
    size_t width = builder->config.width;
    size_t inner = builder->config.inner_width;
    bool has_bias = builder->config.mlp_bias;

    loader_set_scope(builder->loader, "layers.%zu.", index);
    layer->attention_norm = load_norm(builder, "input_layernorm.weight", width);
    struct norm after_attention = load_norm(builder, "post_attention_layernorm.weight", width);
    if (builder->family->normalises_blocks) {
        layer->attention_out_norm = after_attention;
        layer->mlp_norm = load_norm(builder, "pre_feedforward_layernorm.weight", width);
        layer->mlp_out_norm = load_norm(builder, "post_feedforward_layernorm.weight", width);
    } else {
        layer->mlp_norm = after_attention;
    }

    load_attention(builder, index, layer);

    loader_set_scope(builder->loader, "layers.%zu.mlp.", index);
    struct linear_inputs normed = {width, layer->mlp_norm.gain};
    layer->gated.activation = builder->config.activation;
    layer->gated.gate = load_linear(builder, "gate_proj", normed, inner, has_bias);
    layer->gated.up = load_linear(builder, "up_proj", normed, inner, has_bias);
    layer->down =
        load_linear(builder, "down_proj", (struct linear_inputs){.count = inner}, width, has_bias);
}

static void load_ends(const struct builder *builder)
{
    const struct transformer_config *config = &builder->config;
    struct transformer *net = builder->net;

    /* Running only the first layers would give text that looks like a bad model's. */
    loader_set_scope(builder->loader, "layers.%zu.", net->layer_count);
    if (loader_tensor(builder->loader, "input_layernorm.weight") != NULL) {
        loader_fail(builder->loader,
                    "the weights have more layers than \"num_hidden_layers\" (%zu) in config.json",
                    net->layer_count);
    }

    builder->loader->scope[0] = '\0';
    net->final_norm = load_norm(builder, "norm.weight", config->width);

    struct linear_inputs normed = {config->width, net->final_norm.gain};
    struct linear_inputs entry = {config->width, config->tied_head ? normed.gains : NULL};
    net->head = load_linear(builder, "embed_tokens", entry, config->vocabulary_size, false);
    net->tokens = (struct embedding){.table = net->head.weights, .scale = config->embedding_scale};
    if (config->tied_head) {
        loader_tie_head(builder->loader, "embed_tokens.weight");
    } else {
        net->head = load_linear(builder, "lm_head", normed, config->vocabulary_size, false);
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

static void allocate_activations(const struct builder *builder)
{
    const struct transformer_config *config = &builder->config;
    const struct attention_shape *heads = &config->attention;
    struct loader *loader = builder->loader;
    struct transformer *net = builder->net;

    net->stream = loader_rows(loader, config->width);
    net->normed = loader_rows(loader, config->width);
    net->qkv =
        loader_rows(loader, (heads->head_count + 2 * heads->kv_head_count) * heads->head_size);
    net->mixed = loader_rows(loader, heads->head_count * heads->head_size);
    net->inner = loader_rows(loader, config->inner_width);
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
    struct transformer *net = memory_allocate(1, sizeof *net + layer_count * sizeof *net->layers);
    struct builder builder = {family, config, loader, net, .cache = &shape->cache};
    net->layer_count = layer_count;
    loader->optional_prefix = "model.";

    builder.global_frequencies = load_rope(&builder, false, &net->global_rope);
    if (family->local_rope_base > 0) {
        builder.local_frequencies = load_rope(&builder, true, &net->local_rope);
    }
    for (size_t index = 0; index < layer_count; index++) {
        load_layer(&builder, index, &net->layers[index]);
    }
    load_ends(&builder);
    allocate_activations(&builder);
    free(builder.local_frequencies);
    free(builder.global_frequencies);

    shape->vocabulary_size = config.vocabulary_size;
    shape->hidden_size = config.width;
    shape->context_length = config.attention.context_length;
    return net;
}
