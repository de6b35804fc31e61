/* Qwen2 and Qwen3 with experts, in all layers or in some. Qwen2's have a shared expert too. */
#include "model/architecture/transformer.h"

static void configure_qwen2(struct loader *loader, struct transformer_config *config)
{
    config->experts = expert_config_usual(60, 4, 1408);
    config->experts.router.renormalises = false;
    config->experts.shared_width = 5632;
    expert_config_read_qwen(loader, &config->experts);

    config->qkv_bias = loader_flag(loader, "qkv_bias", true);
    if (loader_flag(loader, "use_sliding_window", false)) {
        loader_fail(loader, "config.json: \"use_sliding_window\" is not supported here");
    }
}

static void configure_qwen3(struct loader *loader, struct transformer_config *config)
{
    config->experts = expert_config_usual(128, 8, 768);
    config->experts.router.renormalises = false;
    expert_config_read_qwen(loader, &config->experts);

    family_read_attention_bias(loader, config);
    if (loader_flag(loader, "use_sliding_window", false)) {
        config->window = family_read_window(loader);
    }
}

const struct family family_qwen2_moe = {
    .architecture = {"qwen2_moe", transformer_load, transformer_forward},
    .context_length = 32768,
    .kv_head_count = 16,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure_qwen2,
};

const struct family family_qwen3_moe = {
    .architecture = {"qwen3_moe", transformer_load, transformer_forward},
    .context_length = 32768,
    .kv_head_count = 4,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .normalises_heads = true,
    .configure = configure_qwen3,
};
