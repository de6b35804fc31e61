/* GLM-4.5 and its successors: DeepSeek's experts after the first layers, and RoPE on half of each
 * head. */
#include "model/architecture/transformer.h"

static void configure(struct loader *loader, struct transformer_config *config)
{
    config->experts = expert_config_usual(128, 8, 1408);
    expert_config_read_deepseek(loader, &config->experts);

    config->qkv_bias = loader_flag(loader, "attention_bias", false);
    config->normalises_heads = loader_flag(loader, "use_qk_norm", false);
}

const struct family family_glm4_moe = {
    .architecture = {"glm4_moe", transformer_load, transformer_forward},
    .context_length = 131072,
    .kv_head_count = 8,
    .norm_epsilon = 1e-5,
    .rope_base = 10000,
    .rotated_share = 0.5,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure,
};
