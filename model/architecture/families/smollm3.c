/* SmolLM3: some layers have no RoPE, and those may have a sliding window. */
#include "model/architecture/transformer.h"

static void configure(struct loader *loader, struct transformer_config *config)
{
    family_read_attention_bias(loader, config);
    config->mlp_bias = loader_flag(loader, "mlp_bias", false);
    if (loader_flag(loader, "use_sliding_window", false)) {
        config->window = family_read_optional_window(loader);
    }
}

/* Despite its name, "no_rope_layers" has 1 for a layer with RoPE. */
static bool has_rope(struct loader *loader, size_t layer)
{
    const json_t *list = json_object_get(loader->section, "no_rope_layers");
    if (list == NULL || json_is_null(list)) {
        return (layer + 1) % loader_size(loader, "no_rope_layer_interval", 4, INT32_MAX) != 0;
    }

    const json_t *entry = json_array_get(list, layer);
    if (!json_is_integer(entry)) {
        loader_fail(loader, "config.json: \"no_rope_layers\" has no 0 or 1 for layer %zu", layer);
    }
    return json_integer_value(entry) != 0;
}

static void design_attention(struct loader *loader, const struct transformer_config *config,
                             size_t layer, struct attention_design *design)
{
    (void)config;
    design->has_rope = has_rope(loader, layer);
    if (design->has_rope && !json_is_array(json_object_get(loader->section, "layer_types"))) {
        design->window = 0;
    }
}

const struct family family_smollm3 = {
    .architecture = {"smollm3", transformer_load, transformer_forward},
    .context_length = 32768,
    .kv_head_count = 4,
    .tied_head = true,
    .rope_base = 2000000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .lists_layer_types = true,
    .configure = configure,
    .design_attention = design_attention,
};
