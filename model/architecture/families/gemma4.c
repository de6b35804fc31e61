/* Gemma 4's text models. Their layers are Gemma 3's, with a norm on values and a learned scale on
 * the stream. Global layers have heads of another shape, and may use their keys as values. The last
 * layers may borrow keys; the small models have per-layer embeddings, and one has experts. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/architecture/sublayers/sublayer.h"
#include "model/architecture/transformer.h"

enum {
    MAX_HEADS = 1 << 10,
    MAX_SIZE = 1 << 24,
};

static const struct expert_names expert_names[] = {
    {EXPERTS_STACKED, "", "router.proj", "experts.gate_up_proj", NULL, "experts.down_proj"},
    {0},
};

static const char usual_rope[] =
    "{\"full_attention\": {\"rope_type\": \"proportional\", \"partial_rotary_factor\": 0.25}}";

/* The layer that a key of "per_layer_config" names, or SIZE_MAX. */
static size_t layer_of(const char *key)
{
    bool is_number = *key != '\0' && key[strspn(key, "0123456789")] == '\0';
    return is_number ? strtoul(key, NULL, 10) : SIZE_MAX;
}

static void check_layer_settings(struct loader *loader, size_t layer_count)
{
    json_t *layers = json_object_get(loader->settings, "per_layer_config");
    bool is_sound = layers == NULL || json_is_null(layers) || json_is_object(layers);

    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (layers, key, entry) {
        size_t known = (size_t)(json_object_get(entry, "head_dim") != NULL) +
                       (size_t)(json_object_get(entry, "num_key_value_heads") != NULL);
        is_sound &= layer_of(key) < layer_count && json_is_object(entry) &&
                    json_object_size(entry) == known;
    }

    if (!is_sound) {
        loader_fail(loader, "config.json: \"per_layer_config\" may only give layers, by number, a "
                            "\"head_dim\" and a \"num_key_value_heads\"");
    }
    loader->reads_per_layer_config = true;
}

static void configure_shared(struct loader *loader, struct transformer_config *config,
                             size_t window)
{
    size_t layer_count = config->attention.layer_count;
    config->attention_scale = 1;
    config->embedding_scale = (float)sqrt((double)config->width);
    config->window = loader_size(loader, "sliding_window", window, MAX_SIZE);
    config->global_period = 6;
    family_read_attention_bias(loader, config);
    family_read_logit_cap(loader, config);
    check_layer_settings(loader, layer_count);

    config->storing_layer_count -= loader_count(loader, "num_kv_shared_layers", 0, layer_count - 1);
    if (loader_flag(loader, "use_double_wide_mlp", false)) {
        config->borrowing_inner_width = 2 * config->inner_width;
    }

    if (strcmp(loader_text(loader, "use_bidirectional_attention", "vision"), "vision") != 0) {
        loader_fail(loader,
                    "config.json: \"use_bidirectional_attention\" is not supported for text");
    }
    const json_t *rope = json_object_get(loader->settings, "rope_parameters");
    if (json_is_object(rope) && json_object_size(rope) == 0) {
        loader_fail(loader, "config.json: \"rope_parameters\" is empty");
    }
    loader_refuse_unused(loader, "rope_scaling", "use \"rope_parameters\"");
}

static void read_experts(struct loader *loader, struct transformer_config *config)
{
    size_t count = loader_size(loader, "num_experts", 0, MAX_EXPERTS);
    size_t chosen_count = loader_size(loader, "top_k_experts", 0, count);
    size_t inner_width = loader_size(loader, "moe_intermediate_size", 0, MAX_SIZE);
    if (count == 0 || chosen_count == 0 || inner_width == 0) {
        loader_fail(loader, "config.json: \"enable_moe_block\" needs \"num_experts\", "
                            "\"top_k_experts\" and \"moe_intermediate_size\"");
        return;
    }

    config->experts = expert_config_usual(count, chosen_count, inner_width);
    config->experts.names = expert_names;
}

static void configure_text(struct loader *loader, struct transformer_config *config)
{
    configure_shared(loader, config, 512);
    if (loader_flag(loader, "enable_moe_block", false)) {
        read_experts(loader, config);
    }

    config->layer_embedding_width = loader_count(loader, "hidden_size_per_layer_input", 256,
                                                 MAX_SIZE / config->attention.layer_count);
    size_t entries = loader_count(loader, "vocab_size_per_layer_input", 262144, MAX_SIZE);
    if (config->layer_embedding_width > 0 && entries != config->vocabulary_size) {
        loader_fail(loader,
                    "config.json: \"vocab_size_per_layer_input\" must equal \"vocab_size\"");
    }
}

static void configure_unified(struct loader *loader, struct transformer_config *config)
{
    configure_shared(loader, config, 1024);
    if (loader_flag(loader, "enable_moe_block", false)) {
        loader_refuse_unused(loader, "enable_moe_block", "this architecture has no experts");
    }
    if (loader_number(loader, "hidden_size_per_layer_input", 0) != 0) {
        loader_refuse_unused(loader, "hidden_size_per_layer_input", "make it 0");
    }
}

static void plan_layer(struct loader *loader, size_t layer, struct layer_plan *plan)
{
    (void)loader;
    (void)layer;
    plan->mixer_norms.after = "post_attention_layernorm.weight";
    plan->mlp_norms.before = "pre_feedforward_layernorm.weight";
    plan->mlp_norms.after = "post_feedforward_layernorm.weight";
    plan->stream_scale = "layer_scalar";
    if (plan->mlp == &sublayer_experts) {
        plan->mlp = &sublayer_mlp_and_experts;
        plan->mlp_norms.before = NULL;
    }
}

/* They are in "per_layer_config", or else in older keys for all the global layers. */
static struct attention_shape read_heads(struct loader *loader, struct attention_shape heads,
                                         size_t layer, bool is_global)
{
    json_t *layers = json_object_get(loader->settings, "per_layer_config");
    if (layers == NULL && is_global) {
        heads.head_size = loader_size(loader, "global_head_dim", 512, MAX_HEADS);
        if (loader_flag(loader, "attention_k_eq_v", false)) {
            heads.kv_head_count =
                loader_size(loader, "num_global_key_value_heads", heads.kv_head_count, MAX_HEADS);
        }
    }

    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (layers, key, entry) {
        if (layer_of(key) == layer) {
            loader->section = entry;
            heads.head_size = loader_size(loader, "head_dim", heads.head_size, MAX_HEADS);
            heads.kv_head_count =
                loader_size(loader, "num_key_value_heads", heads.kv_head_count, MAX_HEADS);
            loader->section = loader->settings;
        }
    }
    return heads;
}

static void design_attention(struct loader *loader, const struct transformer_config *config,
                             size_t layer, struct attention_design *design)
{
    /* As in transformers, the last layer is global whatever "layer_types" says. */
    size_t last = config->attention.layer_count - 1;
    design->window = layer < last ? design->window : 0;
    bool is_global = design->window == 0;
    design->keys_are_values = is_global && loader_flag(loader, "attention_k_eq_v", false);

    struct attention_shape own = read_heads(loader, config->attention, layer, is_global);
    struct attention_shape usual =
        is_global ? read_heads(loader, config->attention, last, true) : config->attention;
    if (own.head_size != usual.head_size || own.kv_head_count != usual.kv_head_count) {
        loader_fail(loader,
                    "config.json: \"per_layer_config\" gives layer %zu other heads than the rest "
                    "of its type",
                    layer);
    }

    family_check_heads(loader, &own);
    if (!loader->failed) {
        design->heads = own;
    }
}

const struct family family_gemma4_text = {
    .architecture = {"gemma4_text", transformer_load, transformer_forward},
    .vocabulary_size = 262144,
    .head_count = 8,
    .context_length = 131072,
    .kv_head_count = 4,
    .head_size = 256,
    .tied_head = true,
    .rope_base = 1000000,
    .rope_parameters = usual_rope,
    .activation_key = "hidden_activation",
    .activation = "gelu_pytorch_tanh",
    .normalises_heads = true,
    .normalises_values = true,
    .pads_placeholders = true,
    .lists_layer_types = true,
    .local_rope_base = 10000,
    .configure = configure_text,
    .plan_layer = plan_layer,
    .design_attention = design_attention,
};

const struct family family_gemma4_unified_text = {
    .architecture = {"gemma4_unified_text", transformer_load, transformer_forward},
    .vocabulary_size = 262144,
    .head_count = 8,
    .context_length = 262144,
    .kv_head_count = 4,
    .head_size = 256,
    .tied_head = true,
    .rope_base = 1000000,
    .rope_parameters = usual_rope,
    .activation_key = "hidden_activation",
    .activation = "gelu_pytorch_tanh",
    .normalises_heads = true,
    .normalises_values = true,
    .pads_placeholders = true,
    .lists_layer_types = true,
    .local_rope_base = 10000,
    .configure = configure_unified,
    .plan_layer = plan_layer,
    .design_attention = design_attention,
};
