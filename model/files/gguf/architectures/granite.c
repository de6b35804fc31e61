/* Granite, with or without experts. */
#include <math.h>

#include "model/files/gguf/config.h"

static const struct tensor_rule expert_rules[] = {
    {"ffn_gate_inp", .name = "block_sparse_moe.router"},
    {"ffn_gate_exps.weight", .name = "block_sparse_moe.experts.gate_proj"},
    {"ffn_up_exps.weight", .name = "block_sparse_moe.experts.up_proj"},
    {"ffn_gate_up_exps.weight", .name = "block_sparse_moe.experts.gate_up_proj"},
    {"ffn_down_exps.weight", .name = "block_sparse_moe.experts.down_proj"},
    {0},
};

static void configure(struct translation *translation)
{
    json_t *config = translation->config;
    double head_size = (double)gguf_config_size(translation, "head_dim");
    translation_set(translation, "attention_multiplier", json_real(1 / sqrt(head_size)));
    translation_copy(translation, "attention.scale", config, "attention_multiplier");
    translation_copy(translation, "embedding_scale", config, "embedding_multiplier");
    translation_copy(translation, "residual_scale", config, "residual_multiplier");
    translation_copy(translation, "logit_scale", config, "logits_scaling");

    if (!translation_flag(translation, "rope.scaling.finetuned", true)) {
        translation_fail(translation, "rope.scaling.finetuned",
                         "is false, and Granite without RoPE is not supported");
    }
}

static void configure_moe(struct translation *translation)
{
    configure(translation);
    gguf_config_experts(translation);
}

const struct gguf_architecture gguf_granite = {
    .name = "granite",
    .model_type = "granite",
    .configure = configure,
    .interleaves_pairs = true,
};

const struct gguf_architecture gguf_granitemoe = {
    .name = "granitemoe",
    .model_type = "granitemoe",
    .configure = configure_moe,
    .layer_rules = expert_rules,
    .interleaves_pairs = true,
};
