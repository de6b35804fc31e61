/* GPT-2. */
#include "model/files/gguf/config.h"

static const struct tensor_rule outer_rules[] = {
    {"token_embd", .name = "transformer.wte"},
    {"position_embd", .name = "transformer.wpe"},
    {"output_norm", .name = "transformer.ln_f"},
    {0},
};

static const struct tensor_rule layer_rules[] = {
    {"attn_norm", .name = "ln_1"},
    {"attn_qkv", .name = "attn.c_attn"},
    {"attn_output", .name = "attn.c_proj"},
    {"ffn_norm", .name = "ln_2"},
    {"ffn_up", .name = "mlp.c_fc"},
    {"ffn_down", .name = "mlp.c_proj"},
    {0},
};

static void configure(struct translation *translation)
{
    translation_set_size(translation, "n_inner",
                         gguf_config_size(translation, "intermediate_size"));
    translation_copy(translation, "attention.layer_norm_epsilon", translation->config,
                     "layer_norm_epsilon");
}

const struct gguf_architecture gguf_gpt2 = {
    .name = "gpt2",
    .model_type = "gpt2",
    .configure = configure,
    .layer_prefix = "transformer.h.",
    .outer_rules = outer_rules,
    .layer_rules = layer_rules,
};
