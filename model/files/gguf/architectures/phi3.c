/* Phi-3 and Phi-4, whose projections stay fused. */
#include "model/files/gguf/config.h"

static const struct tensor_rule layer_rules[] = {
    {"attn_qkv", .name = "self_attn.qkv_proj"},
    {"ffn_up", .name = "mlp.gate_up_proj"},
    {0},
};

static void configure(struct translation *translation)
{
    size_t context = gguf_config_size(translation, "max_position_embeddings");
    translation_set_size(
        translation, "original_max_position_embeddings",
        translation_count(translation, "rope.scaling.original_context_length", context));
    gguf_config_window(translation);
}

const struct gguf_architecture gguf_phi3 = {
    .name = "phi3",
    .model_type = "phi3",
    .configure = configure,
    .layer_rules = layer_rules,
};
