/* LFM2: most layers are a gated short convolution. */
#include <string.h>

#include "model/architecture/sublayers/sublayer.h"
#include "model/architecture/transformer.h"

enum {
    MAX_WIDTH = 1 << 24
};

/* The width that config.json gives is usually that of an MLP without a gate. */
static size_t read_inner_width(struct loader *loader, size_t stated)
{
    static const char key[] = "block_ffn_dim_multiplier";
    size_t width = loader_size(loader, "block_ff_dim", stated, MAX_WIDTH);
    if (!loader_flag(loader, "block_auto_adjust_ff_dim", true)) {
        return width;
    }

    width = 2 * width / 3;
    double multiplied = (double)width * loader_positive(loader, key, 1);
    if (multiplied < 1 || multiplied > MAX_WIDTH) {
        loader_fail(loader, "config.json: \"block_ff_dim\" and \"%s\" give no usable width", key);
        return 1;
    }

    size_t multiple = loader_size(loader, "block_multiple_of", 256, MAX_WIDTH);
    bool is_rounded = !json_is_null(json_object_get(loader->section, key));
    return is_rounded ? size_round_up((size_t)multiplied, multiple) : width;
}

static void configure(struct loader *loader, struct transformer_config *config)
{
    config->inner_width = read_inner_width(loader, config->inner_width);
    config->norm_epsilon = (float)loader_number(loader, "norm_eps", 1e-5);
    config->tied_head = loader_flag(loader, "tie_embedding", config->tied_head);

    family_require_flag(loader, "block_use_swiglu", true);
    family_require_flag(loader, "use_pos_enc", true);
    if (config->activation != EPILOGUE_SILU) {
        loader_fail(loader, "config.json: \"hidden_act\" must be \"silu\" in this architecture");
    }

    config->names.final_norm = "embedding_norm.weight";
    config->names.attention_out = "out_proj";
    config->names.query_norm = "q_layernorm.weight";
    config->names.key_norm = "k_layernorm.weight";
    config->names.mlp = "feed_forward";
    config->names.mlp_gate = "w1";
    config->names.mlp_up = "w3";
    config->names.mlp_down = "w2";
}

static bool is_convolution(struct loader *loader, size_t layer)
{
    const char *type = family_layer_type(loader, layer);
    const json_t *attending = json_object_get(loader->section, "full_attn_idxs");
    if (type != NULL || attending == NULL || json_is_null(attending)) {
        return type != NULL && strcmp(type, "conv") == 0;
    }

    bool is_sound = json_is_array(attending);
    bool is_listed = false;
    for (size_t i = 0; i < json_array_size(attending); i++) {
        const json_t *entry = json_array_get(attending, i);
        is_sound = is_sound && json_is_integer(entry);
        is_listed = is_listed || json_integer_value(entry) == (json_int_t)layer;
    }

    if (!is_sound) {
        loader_fail(loader, "config.json: \"full_attn_idxs\" must be a list of layer numbers");
    }
    return !is_listed;
}

static void plan_layer(struct loader *loader, size_t layer, struct layer_plan *plan)
{
    plan->mixer_norms.before = "operator_norm.weight";
    plan->mlp_norms.before = "ffn_norm.weight";
    if (is_convolution(loader, layer)) {
        plan->mixer = &sublayer_short_convolution;
    }
}

const struct family family_lfm2 = {
    .architecture = {"lfm2", transformer_load, transformer_forward},
    .inner_width = 12288,
    .context_length = 128000,
    .kv_head_count = 8,
    .tied_head = true,
    .rope_base = 1000000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .normalises_heads = true,
    .configure = configure,
    .plan_layer = plan_layer,
};
