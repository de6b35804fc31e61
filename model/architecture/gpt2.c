/* GPT-2 (Radford et al., 2019): learned positions, layer norm before each block, and GELU. */
#include <math.h>
#include <string.h>

#include "model/architecture/adapted.h"
#include "model/architecture/architecture.h"
#include "model/architecture/key_statistics.h"
#include "model/architecture/unread_keys.h"

enum {
    MAX_LAYERS = 1 << 10,
    MAX_SIZE = 1 << 24,
};

struct gpt2_config {
    size_t vocabulary_size;
    size_t context_length;
    size_t layer_count;
    size_t head_count;
    size_t width;
    size_t inner_width;
    float norm_epsilon;
    bool scale_by_head_size;
    bool scale_by_layer;
    bool tied_head;
};

struct gpt2_layer {
    struct norm attention_norm;
    struct linear qkv; /* width → 3 × width */
    struct attention attention;
    struct linear attention_out; /* width → width */

    struct norm mlp_norm;
    struct linear up;   /* width → inner */
    struct linear down; /* inner → width */
};

struct gpt2 {
    struct embedding tokens;    /* [vocabulary, width] */
    struct embedding positions; /* [context, width] */
    struct norm final_norm;
    struct linear head; /* width → vocabulary */

    struct activations stream; /* [rows, width] */
    struct activations normed; /* [rows, width] */
    struct activations qkv;    /* [rows, 3 × width] */
    struct activations mixed;  /* [rows, width] */
    struct activations inner;  /* [rows, inner] */
    struct activations kept;   /* [outputs, width] */
    struct activations hidden; /* [outputs, width] */
    struct activations logits; /* [outputs, vocabulary] */

    size_t layer_count;
    struct gpt2_layer layers[];
};

static struct architecture_outputs forward(void *network, struct backend *backend)
{
    struct gpt2 *net = network;
    const struct backend_operations *op = backend->operations;
    struct activations *stream = &net->stream;

    op->embed(backend, &net->tokens, stream);
    op->embed(backend, &net->positions, stream);

    for (size_t index = 0; index < net->layer_count; index++) {
        const struct gpt2_layer *layer = &net->layers[index];

        op->normalise(backend, &layer->attention_norm, EPILOGUE_STORE, stream, &net->normed);
        op->linear(backend, &layer->qkv, EPILOGUE_STORE, &net->normed, &net->qkv);
        op->attend(backend, &layer->attention, &net->qkv, &net->mixed);
        if (layer->attention.outputs_only) {
            op->select(backend, SELECT_OUTPUTS, stream, &net->kept);
            stream = &net->kept;
        }
        op->linear(backend, &layer->attention_out, EPILOGUE_ADD, &net->mixed, stream);

        op->normalise(backend, &layer->mlp_norm, EPILOGUE_STORE, stream, &net->normed);
        op->linear(backend, &layer->up, EPILOGUE_GELU, &net->normed, &net->inner);
        op->linear(backend, &layer->down, EPILOGUE_ADD, &net->inner, stream);
    }

    op->normalise(backend, &net->final_norm, EPILOGUE_STORE, stream, &net->hidden);
    op->select(backend, SELECT_SCORED, &net->hidden, &net->normed);
    op->linear(backend, &net->head, EPILOGUE_STORE, &net->normed, &net->logits);
    return (struct architecture_outputs){.hidden = &net->hidden, .logits = &net->logits};
}

/* As in transformers, the name that other families use wins over GPT-2's own. */
static size_t read_size(struct loader *loader, const char *key, const char *common_key,
                        size_t fallback, size_t limit)
{
    return loader_size(loader, common_key, loader_size(loader, key, fallback, limit), limit);
}

/* The fallbacks are transformers' defaults, which a saved configuration may leave out. */
static struct gpt2_config read_config(struct loader *loader)
{
    struct gpt2_config config;
    config.vocabulary_size = loader_size(loader, "vocab_size", 50257, MAX_SIZE);
    config.context_length =
        read_size(loader, "n_positions", "max_position_embeddings", 1024, MAX_SIZE);
    config.layer_count = read_size(loader, "n_layer", "num_hidden_layers", 12, MAX_LAYERS);
    config.head_count = read_size(loader, "n_head", "num_attention_heads", 12, MAX_SIZE);
    config.width = read_size(loader, "n_embd", "hidden_size", 768, MAX_SIZE);
    config.inner_width = loader_size(loader, "n_inner", 4 * config.width, MAX_SIZE);
    config.norm_epsilon = (float)loader_number(loader, "layer_norm_epsilon", 1e-5);
    config.scale_by_head_size = loader_flag(loader, "scale_attn_weights", true);
    config.scale_by_layer = loader_flag(loader, "scale_attn_by_inverse_layer_idx", false);
    config.tied_head = loader_flag(loader, "tie_word_embeddings", true);

    const char *activation = loader_text(loader, "activation_function", "gelu_new");
    if (strcmp(activation, "gelu_new") != 0 && strcmp(activation, "gelu_pytorch_tanh") != 0) {
        loader_fail(loader, "config.json: the activation \"%s\" is not supported", activation);
    }
    unread_keys_expect(loader, "position_embedding_type", "absolute");
    if (loader_flag(loader, "add_cross_attention", false)) {
        loader_fail(loader, "config.json: \"add_cross_attention\" is not supported");
    }
    if (config.width % config.head_count != 0) {
        loader_fail(loader, "config.json: \"n_head\" (%zu) does not divide \"n_embd\" (%zu)",
                    config.head_count, config.width);
    }
    return config;
}

static struct norm load_norm(struct loader *loader, const struct gpt2_config *config)
{
    struct norm norm = {.epsilon = config->norm_epsilon};
    norm.gain = loader_vector(loader, "weight", config->width);
    norm.bias = loader_vector(loader, "bias", config->width);
    return norm;
}

static enum matrix_layout stored_layout(const struct loader *loader)
{
    return loader->checkpoint->conventions.stores_by_output ? MATRIX_BY_OUTPUT : MATRIX_BY_INPUT;
}

static struct linear load_linear(struct loader *loader, size_t layer, const char *module,
                                 struct linear_inputs inputs, size_t outputs)
{
    struct linear linear;
    loader_set_scope(loader, "h.%zu.%s.", layer, module);
    linear.bias = loader_vector(loader, "bias", outputs);
    linear.weights = loader_matrix(loader, "weight", stored_layout(loader), inputs, outputs);

    /* An adapter's factors have the usual shapes, however these weights are stored. */
    struct linear_part part = {module, .outputs = outputs};
    loader_set_scope(loader, "h.%zu.", layer);
    linear.adaptations = adapted_parts(loader, &part, 1, inputs.count);
    return linear;
}

static float attention_scale(const struct gpt2_config *config, size_t index)
{
    size_t head_size = config->width / config->head_count;
    double scale = config->scale_by_head_size ? 1.0 / sqrt((double)head_size) : 1.0;
    return (float)(config->scale_by_layer ? scale / (double)(index + 1) : scale);
}

static struct attention_shape attention_shape(const struct gpt2_config *config)
{
    return (struct attention_shape){
        .layer_count = config->layer_count,
        .head_count = config->head_count,
        .kv_head_count = config->head_count,
        .head_size = config->width / config->head_count,
        .context_length = config->context_length,
    };
}

static struct attention load_attention(struct loader *loader, const struct gpt2_config *config,
                                       size_t index)
{
    struct attention attention = {
        .layer = index,
        .scale = attention_scale(config, index),
        /* Of the last layer, other rows need only the keys and values. */
        .outputs_only = index + 1 == config->layer_count,
    };

    loader_set_scope(loader, "h.%zu.", index);
    const struct tensor *weights = loader_tensor(loader, "attn.c_attn.weight");
    const struct tensor *bias = loader_tensor(loader, "attn.c_attn.bias");
    struct attention_shape shape = attention_shape(config);
    struct key_sources sources = {
        .shape = &shape,
        .input_gain = loader_tensor(loader, "ln_1.weight"),
        .layout = stored_layout(loader),
        .queries = {weights, bias, .first_output = 0},
        .keys = {weights, bias, .first_output = config->width},
    };
    key_statistics_load(loader, &sources, &attention);
    return attention;
}

static void load_layer(struct loader *loader, const struct gpt2_config *config, size_t index,
                       struct gpt2_layer *layer)
{
    size_t width = config->width;
    struct linear_inputs mixed = {.count = width};
    struct linear_inputs inner = {.count = config->inner_width};

    loader_set_scope(loader, "h.%zu.ln_1.", index);
    layer->attention_norm = load_norm(loader, config);
    struct linear_inputs normed = {width, layer->attention_norm.gain};
    layer->qkv = load_linear(loader, index, "attn.c_attn", normed, 3 * width);
    layer->attention_out = load_linear(loader, index, "attn.c_proj", mixed, width);
    layer->attention = load_attention(loader, config, index);

    loader_set_scope(loader, "h.%zu.ln_2.", index);
    layer->mlp_norm = load_norm(loader, config);
    normed.gains = layer->mlp_norm.gain;
    layer->up = load_linear(loader, index, "mlp.c_fc", normed, inner.count);
    layer->down = load_linear(loader, index, "mlp.c_proj", inner, width);
}

/* Running only the first layers would give text that looks like a bad model's. */
static void refuse_extra_layers(struct loader *loader, const struct gpt2_config *config)
{
    loader_set_scope(loader, "h.%zu.ln_1.", config->layer_count);
    if (loader_tensor(loader, "weight") != NULL) {
        loader_fail(loader, "the weights have more layers than \"n_layer\" (%zu) in config.json",
                    config->layer_count);
    }
}

static const struct matrix *load_table(struct loader *loader, struct linear_inputs inputs,
                                       const char *module, size_t entries)
{
    loader_set_scope(loader, "%s.", module);
    return loader_matrix(loader, "weight", MATRIX_BY_OUTPUT, inputs, entries);
}

static void allocate_activations(struct loader *loader, const struct gpt2_config *config,
                                 size_t logit_count, struct gpt2 *net)
{
    net->stream = loader_rows(loader, config->width);
    net->normed = loader_rows(loader, config->width);
    net->qkv = loader_rows(loader, 3 * config->width);
    net->mixed = loader_rows(loader, config->width);
    net->inner = loader_rows(loader, config->inner_width);
    net->kept = loader_outputs(loader, config->width);
    net->hidden = loader_outputs(loader, config->width);
    net->logits = loader_outputs(loader, logit_count);
}

static void *load(const struct architecture *self, struct loader *loader,
                  struct architecture_shape *shape)
{
    (void)self;
    struct gpt2_config config = read_config(loader);
    struct gpt2 *net = loader_keep(loader, sizeof *net + config.layer_count * sizeof *net->layers);
    net->layer_count = config.layer_count;
    loader->optional_prefix = "transformer.";

    struct linear_inputs entry = {.count = config.width};
    net->positions = (struct embedding){.scale = 1, .by_position = true};
    net->positions.table = load_table(loader, entry, "wpe", config.context_length);
    for (size_t index = 0; index < config.layer_count; index++) {
        load_layer(loader, &config, index, &net->layers[index]);
    }
    refuse_extra_layers(loader, &config);
    loader_set_scope(loader, "ln_f.");
    net->final_norm = load_norm(loader, &config);

    struct linear_inputs normed = {config.width, net->final_norm.gain};
    net->tokens.scale = 1;
    net->tokens.table =
        load_table(loader, config.tied_head ? normed : entry, "wte", config.vocabulary_size);
    net->head.weights = net->tokens.table;
    if (config.tied_head) {
        loader_tie_head(loader, "weight");
    } else {
        net->head.weights = load_table(loader, normed, "lm_head", config.vocabulary_size);
    }

    struct model_ends ends = {"wte", "lm_head", config.vocabulary_size, normed,
                              .is_tied = config.tied_head};
    loader->scope[0] = '\0';
    shape->vocabulary_size = adapted_ends(loader, &ends, &net->tokens, &net->head);
    net->positions.adaptations = adapted_table(loader, "wpe", config.context_length, config.width);
    allocate_activations(loader, &config, shape->vocabulary_size, net);

    shape->hidden_size = config.width;
    shape->context_length = config.context_length;
    shape->cache.group_count = 1;
    shape->cache.groups[0].attention = attention_shape(&config);
    return net;
}

const struct architecture architecture_gpt2 = {
    .model_type = "gpt2",
    .load = load,
    .forward = forward,
};
