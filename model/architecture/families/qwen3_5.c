/* Qwen3.5, with or without experts, and Qwen3-Next before it. Most layers are gated DeltaNet, and
 * the others gate their attention. On text, the three axes of their RoPE are one. */
#include <string.h>

#include "model/architecture/sublayers/sublayer.h"
#include "model/architecture/transformer.h"

enum {
    USUAL_SHARED_WIDTH = 512
};

static void configure(struct loader *loader, struct transformer_config *config)
{
    config->gates_attention = true;
    family_read_attention_bias(loader, config);
    family_require_flag(loader, "attn_output_gate", true);
    family_require_flag(loader, "use_sliding_window", false);
}

static void configure_moe(struct loader *loader, struct transformer_config *config)
{
    configure(loader, config);
    config->experts = expert_config_usual(256, 8, 512);
    config->experts.shared_width = USUAL_SHARED_WIDTH;
    expert_config_read_qwen(loader, &config->experts);

    family_require_flag(loader, "norm_topk_prob", true);
    if (config->experts.layer_step > 1 || json_array_size(config->experts.dense_layers) > 0) {
        loader_fail(loader, "config.json: this architecture has experts in every layer, whatever "
                            "\"decoder_sparse_step\" and \"mlp_only_layers\" say");
    }
}

static void configure_next(struct loader *loader, struct transformer_config *config)
{
    configure(loader, config);
    config->experts = expert_config_usual(512, 10, 512);
    config->experts.shared_width = USUAL_SHARED_WIDTH;
    expert_config_read_qwen(loader, &config->experts);
}

static bool is_recurrent(struct loader *loader, size_t layer)
{
    const char *type = family_layer_type(loader, layer);
    if (type != NULL) {
        return strcmp(type, "linear_attention") == 0;
    }
    return (layer + 1) % loader_size(loader, "full_attention_interval", 4, INT32_MAX) != 0;
}

static void plan_layer(struct loader *loader, size_t layer, struct layer_plan *plan)
{
    if (is_recurrent(loader, layer)) {
        plan->mixer = &sublayer_delta_net;
    }
}

static void plan_next_layer(struct loader *loader, size_t layer, struct layer_plan *plan)
{
    if (is_recurrent(loader, layer)) {
        plan->mixer = &sublayer_fused_delta_net;
    }
}

const struct family family_qwen3_5_text = {
    .architecture = {"qwen3_5_text", transformer_load, transformer_forward},
    .context_length = 32768,
    .kv_head_count = 4,
    .head_size = 256,
    .rope_base = 10000,
    .rotated_share = 0.25,
    .activation_key = "hidden_act",
    .activation = "silu",
    .normalises_heads = true,
    .gain_offset = 1,
    .configure = configure,
    .plan_layer = plan_layer,
};

const struct family family_qwen3_5_moe_text = {
    .architecture = {"qwen3_5_moe_text", transformer_load, transformer_forward},
    .inner_width = 1, /* no layer uses it */
    .context_length = 32768,
    .kv_head_count = 2,
    .head_size = 256,
    .rope_base = 10000,
    .rotated_share = 0.25,
    .activation_key = "hidden_act",
    .activation = "silu",
    .normalises_heads = true,
    .gain_offset = 1,
    .configure = configure_moe,
    .plan_layer = plan_layer,
};

const struct family family_qwen3_next = {
    .architecture = {"qwen3_next", transformer_load, transformer_forward},
    .inner_width = 5632,
    .context_length = 32768,
    .kv_head_count = 2,
    .head_size = 256,
    .rope_base = 10000,
    .rotated_share = 0.25,
    .activation_key = "hidden_act",
    .activation = "silu",
    .normalises_heads = true,
    .gain_offset = 1,
    .configure = configure_next,
    .plan_layer = plan_next_layer,
};
