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

static enum epilogue read_activation(const struct family *family, struct loader *loader)
{
    const char *name = loader_text(loader, family->activation_key, family->activation);
    if (strcmp(name, "silu") == 0 || strcmp(name, "swish") == 0) {
        return EPILOGUE_SILU;
    }
    if (strcmp(name, "gelu_pytorch_tanh") != 0 && strcmp(name, "gelu_new") != 0) {
        loader_fail(loader, "config.json: the activation \"%s\" is not supported", name);
    }
    return EPILOGUE_GELU;
}

static struct attention_shape read_attention(const struct family *family, struct loader *loader,
                                             size_t width)
{
    struct attention_shape shape;
    shape.layer_count = required_size(loader, "num_hidden_layers", MAX_LAYERS);
    shape.head_count = required_size(loader, "num_attention_heads", MAX_HEADS);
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

    if (shape.head_count % shape.kv_head_count != 0) {
        loader_fail(loader,
                    "config.json: \"%s\" (%zu) does not divide \"num_attention_heads\" (%zu)",
                    kv_key, shape.kv_head_count, shape.head_count);
    }
    if (shape.head_size == 0 || shape.head_size % 2 != 0) {
        loader_fail(loader, "config.json: a head of %zu dimensions cannot be rotated in pairs",
                    shape.head_size);
    }
    return shape;
}

struct transformer_config family_read_config(const struct family *family, struct loader *loader)
{
    struct transformer_config config = {.embedding_scale = 1};
    config.vocabulary_size = required_size(loader, "vocab_size", MAX_SIZE);
    config.width = required_size(loader, "hidden_size", MAX_SIZE);
    config.inner_width = required_size(loader, "intermediate_size", MAX_SIZE);
    config.attention = read_attention(family, loader, config.width);

    config.norm_epsilon = (float)loader_number(loader, "rms_norm_eps", 1e-6);
    config.attention_scale = (float)(1 / sqrt((double)config.attention.head_size));
    config.activation = read_activation(family, loader);
    config.tied_head = loader_flag(loader, "tie_word_embeddings", family->tied_head);

    family->configure(loader, &config);
    return config;
}

size_t family_layer_window(const struct family *family, const struct transformer_config *config,
                           struct loader *loader, size_t layer)
{
    bool is_periodic = config->global_period > 0 && (layer + 1) % config->global_period == 0;
    size_t by_rule = layer >= config->first_local_layer && !is_periodic ? config->window : 0;

    const json_t *types = json_object_get(loader->section, "layer_types");
    if (!json_is_array(types)) {
        return by_rule;
    }

    const char *type = json_string_value(json_array_get(types, layer));
    bool is_local = type != NULL && strcmp(type, "sliding_attention") == 0;
    size_t listed = is_local ? config->window : 0;

    if (type == NULL) {
        loader_fail(loader, "config.json: \"layer_types\" names no type for layer %zu", layer);
    } else if (!is_local && strcmp(type, "full_attention") != 0) {
        loader_fail(loader, "config.json: the layer type \"%s\" is not supported", type);
    } else if (is_local && config->window == 0) {
        loader_fail(loader, "config.json: layer %zu is \"%s\", but there is no window", layer,
                    type);
    } else if (!family->lists_layer_types && listed != by_rule) {
        loader_fail(loader, "config.json: \"layer_types\" is not supported for this architecture");
    }
    return listed;
}

size_t family_read_window(struct loader *loader)
{
    bool is_null = json_is_null(json_object_get(loader->section, "sliding_window"));
    return is_null ? 0 : loader_size(loader, "sliding_window", DEFAULT_WINDOW, MAX_SIZE);
}

void family_read_attention_bias(struct loader *loader, struct transformer_config *config)
{
    config->qkv_bias = loader_flag(loader, "attention_bias", false);
    config->attention_out_bias = config->qkv_bias;
}
