/* Reading the configuration that the families share. */
#include "model/architecture/family.h"

#include <math.h>
#include <string.h>

enum {
    MAX_LAYERS = 1 << 10,
    MAX_HEADS = 1 << 10,
    MAX_SIZE = 1 << 24,
    DEFAULT_WINDOW = 4096,
};

static size_t required_size(struct loader *loader, const char *key, size_t limit)
{
    if (json_object_get(loader->section, key) == NULL) {
        loader_fail(loader, "config.json has no \"%s\"", key);
    }
    return loader_size(loader, key, 1, limit);
}

/* Without a default, which is 0, it is required. */
static size_t size_or_default(struct loader *loader, const char *key, size_t fallback, size_t limit)
{
    return fallback > 0 ? loader_size(loader, key, fallback, limit)
                        : required_size(loader, key, limit);
}

static enum epilogue read_activation(const struct family *family, struct loader *loader)
{
    const char *name = loader_text(loader, family->activation_key, family->activation);
    if (strcmp(name, "silu") == 0 || strcmp(name, "swish") == 0) {
        return EPILOGUE_SILU;
    }
    if (strcmp(name, "gelu") == 0) {
        loader_require(loader, FEATURE_EXACT_GELU);
        return EPILOGUE_EXACT_GELU;
    }
    if (strcmp(name, "gelu_pytorch_tanh") != 0 && strcmp(name, "gelu_new") != 0 &&
        strcmp(name, "gelu_fast") != 0) {
        loader_fail(loader, "config.json: the activation \"%s\" is not supported", name);
    }
    return EPILOGUE_GELU;
}

void family_check_heads(struct loader *loader, const struct attention_shape *heads)
{
    if (heads->head_count % heads->kv_head_count != 0) {
        loader_fail(loader,
                    "config.json: \"num_key_value_heads\" (%zu) does not divide "
                    "\"num_attention_heads\" (%zu)",
                    heads->kv_head_count, heads->head_count);
    }
    if (heads->head_size == 0 || heads->head_size % 2 != 0) {
        loader_fail(loader, "config.json: a head of %zu dimensions cannot be rotated in pairs",
                    heads->head_size);
    }
}

static struct attention_shape read_attention(const struct family *family, struct loader *loader,
                                             size_t width)
{
    struct attention_shape shape;
    shape.layer_count = required_size(loader, "num_hidden_layers", MAX_LAYERS);
    shape.head_count =
        size_or_default(loader, "num_attention_heads", family->head_count, MAX_HEADS);
    shape.context_length =
        loader_size(loader, "max_position_embeddings", family->context_length, MAX_SIZE);

    /* Here null does not mean the family's default, but as many as the query heads. */
    const char *kv_key = "num_key_value_heads";
    bool has_default =
        family->kv_head_count > 0 && json_object_get(loader->section, kv_key) == NULL;
    size_t kv_fallback = has_default ? family->kv_head_count : shape.head_count;
    shape.kv_head_count = loader_size(loader, kv_key, kv_fallback, MAX_HEADS);

    size_t size_fallback = family->head_size > 0 ? family->head_size : width / shape.head_count;
    shape.head_size = loader_size(loader, "head_dim", size_fallback, MAX_HEADS);

    family_check_heads(loader, &shape);
    return shape;
}

/* A wrapper ties its head unless it says otherwise, but transformers uses one that is stored. Some
 * published models rely on that. */
static bool read_tied_head(const struct family *family, struct loader *loader)
{
    static const char key[] = "tie_word_embeddings";
    if (!loader_is_wrapped(loader)) {
        return loader_flag(loader, key, family->tied_head);
    }

    loader->section = loader->checkpoint->config;
    bool is_tied = loader_flag(loader, key, true);
    loader->section = loader->settings;
    return is_tied && loader_tensor(loader, "lm_head.weight") == NULL;
}

static const struct module_names llama_names = {
    .prefix = "model.",
    .embedding = "embed_tokens",
    .final_norm = "norm.weight",
    .head = "lm_head",
    .attention = "self_attn",
    .attention_out = "o_proj",
    .query_norm = "q_norm.weight",
    .key_norm = "k_norm.weight",
    .mlp = "mlp",
    .mlp_gate = "gate_proj",
    .mlp_up = "up_proj",
    .mlp_down = "down_proj",
};

struct transformer_config family_read_config(const struct family *family, struct loader *loader)
{
    struct transformer_config config = {
        .embedding_scale = 1,
        .residual_scale = 1,
        .logit_scale = 1,
        .gain_offset =
            loader->checkpoint->conventions.gains_include_offset ? 0 : family->gain_offset,
        .names = llama_names,
        .normalises_heads = family->normalises_heads,
        .lists_layer_types = family->lists_layer_types,
    };
    config.vocabulary_size =
        size_or_default(loader, "vocab_size", family->vocabulary_size, MAX_SIZE);
    config.width = required_size(loader, "hidden_size", MAX_SIZE);
    config.inner_width =
        size_or_default(loader, "intermediate_size", family->inner_width, MAX_SIZE);
    config.attention = read_attention(family, loader, config.width);
    config.storing_layer_count = config.attention.layer_count;
    config.borrowing_inner_width = config.inner_width;

    const char *epsilon_key = family->has_layer_norms ? "layer_norm_eps" : "rms_norm_eps";
    double epsilon = family->norm_epsilon > 0 ? family->norm_epsilon : 1e-6;
    config.norm_epsilon = (float)loader_number(loader, epsilon_key, epsilon);
    config.attention_scale = (float)(1 / sqrt((double)config.attention.head_size));
    config.activation = read_activation(family, loader);
    config.tied_head = read_tied_head(family, loader);

    if (family->configure != NULL) {
        family->configure(loader, &config);
    }
    return config;
}

const char *family_layer_type(struct loader *loader, size_t layer)
{
    const json_t *types = json_object_get(loader->section, "layer_types");
    const char *type = json_string_value(json_array_get(types, layer));
    if (json_is_array(types) && type == NULL) {
        loader_fail(loader, "config.json: \"layer_types\" names no type for layer %zu", layer);
    }
    return type;
}

static size_t read_layer_window(const struct transformer_config *config, struct loader *loader,
                                size_t layer)
{
    bool is_periodic = config->global_period > 0 && (layer + 1) % config->global_period == 0;
    size_t by_rule = layer >= config->first_local_layer && !is_periodic ? config->window : 0;

    const char *type = family_layer_type(loader, layer);
    if (type == NULL) {
        return by_rule;
    }

    bool is_local = strcmp(type, "sliding_attention") == 0;
    size_t listed = is_local ? config->window : 0;

    if (!is_local && strcmp(type, "full_attention") != 0) {
        loader_fail(loader, "config.json: the layer type \"%s\" is not supported", type);
    } else if (is_local && config->window == 0) {
        loader_fail(loader, "config.json: layer %zu is \"%s\", but there is no window", layer,
                    type);
    } else if (!config->lists_layer_types && listed != by_rule) {
        loader_fail(loader, "config.json: \"layer_types\" is not supported for this architecture");
    }
    return listed;
}

struct attention_design family_design_attention(const struct family *family,
                                                const struct transformer_config *config,
                                                struct loader *loader, size_t layer)
{
    struct attention_design design = {
        .heads = config->attention,
        .window = read_layer_window(config, loader, layer),
        .has_rope = true,
    };
    if (family->design_attention != NULL) {
        family->design_attention(loader, config, layer, &design);
    }
    return design;
}

void family_require_flag(struct loader *loader, const char *key, bool value)
{
    if (loader_flag(loader, key, value) != value) {
        loader_fail(loader, "config.json: \"%s\" must be %s", key, value ? "true" : "false");
    }
}

size_t family_read_window(struct loader *loader)
{
    bool is_null = json_is_null(json_object_get(loader->section, "sliding_window"));
    return is_null ? 0 : loader_size(loader, "sliding_window", DEFAULT_WINDOW, MAX_SIZE);
}

size_t family_read_optional_window(struct loader *loader)
{
    return loader_size(loader, "sliding_window", 0, MAX_SIZE);
}

void family_read_multipliers(struct loader *loader, struct transformer_config *config)
{
    config->embedding_scale = (float)loader_number(loader, "embedding_multiplier", 1);
    config->attention_scale = (float)loader_positive(loader, "attention_multiplier", 1);
    config->residual_scale = (float)loader_number(loader, "residual_multiplier", 1);
    config->logit_scale = (float)(1 / loader_positive(loader, "logits_scaling", 1));
    if (config->residual_scale != 1 || config->logit_scale != 1) {
        loader_require(loader, FEATURE_MULTIPLIERS);
    }
}

void family_read_logit_cap(struct loader *loader, struct transformer_config *config)
{
    static const char key[] = "final_logit_softcapping";
    if (loader_number(loader, key, 0) != 0) {
        config->logit_cap = (float)loader_positive(loader, key, 0);
        loader_require(loader, FEATURE_SOFT_CAP);
    }
}

void family_read_attention_bias(struct loader *loader, struct transformer_config *config)
{
    config->qkv_bias = loader_flag(loader, "attention_bias", false);
    config->attention_out_bias = config->qkv_bias;
}
