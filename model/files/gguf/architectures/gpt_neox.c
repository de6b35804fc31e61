/* GPT-NeoX and Pythia. */
#include "model/files/gguf/config.h"

static const struct tensor_rule outer_rules[] = {
    {"token_embd", .name = "gpt_neox.embed_in"},
    {"output_norm", .name = "gpt_neox.final_layer_norm"},
    {"output", .name = "embed_out"},
    {0},
};

static const struct tensor_rule layer_rules[] = {
    {"attn_qkv", "attention.query_key_value", VIEW_BY_HEAD},
    {"attn_output", .name = "attention.dense"},
    {"ffn_up", .name = "mlp.dense_h_to_4h"},
    {"ffn_down", .name = "mlp.dense_4h_to_h"},
    {0},
};

static void configure(struct translation *translation)
{
    translation_set(translation, "use_parallel_residual",
                    json_boolean(translation_flag(translation, "use_parallel_residual", true)));
}

const struct gguf_architecture gguf_gptneox = {
    .name = "gptneox",
    .model_type = "gpt_neox",
    .configure = configure,
    .layer_prefix = "gpt_neox.layers.",
    .outer_rules = outer_rules,
    .layer_rules = layer_rules,
};
