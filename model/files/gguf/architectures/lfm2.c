/* LFM2. A layer without key heads is a convolution. */
#include "model/files/gguf/config.h"

static const struct tensor_rule outer_rules[] = {
    {"token_embd_norm", .name = "model.embedding_norm"},
    {"output_norm", .name = "model.embedding_norm"},
    {0},
};

static const struct tensor_rule layer_rules[] = {
    {"attn_norm", .name = "operator_norm"},
    {"attn_q_norm", .name = "self_attn.q_layernorm"},
    {"attn_k_norm", .name = "self_attn.k_layernorm"},
    {"attn_output", .name = "self_attn.out_proj"},
    {"shortconv.conv", "conv.conv", VIEW_TAPS},
    {"shortconv.in_proj", .name = "conv.in_proj"},
    {"shortconv.out_proj", .name = "conv.out_proj"},
    {"ffn_norm", .name = "ffn_norm"},
    {"ffn_gate", .name = "feed_forward.w1"},
    {"ffn_up", .name = "feed_forward.w3"},
    {"ffn_down", .name = "feed_forward.w2"},
    {0},
};

static void configure(struct translation *translation)
{
    json_t *types = json_array();
    for (size_t layer = 0; layer < translation->layer_count; layer++) {
        size_t heads = translation_layer_count(translation, "attention.head_count_kv", layer, 1);
        json_array_append_new(types, json_string(heads > 0 ? "full_attention" : "conv"));
    }
    translation_set(translation, "layer_types", types);

    bool has_bias = translation_any_tensor(translation, "shortconv.conv.bias") != NULL;
    translation_set(translation, "conv_bias", json_boolean(has_bias));
    translation_set_size(translation, "conv_L_cache",
                         translation_size(translation, "shortconv.l_cache"));
    translation_copy(translation, "attention.layer_norm_rms_epsilon", translation->config,
                     "norm_eps");
    translation_set(translation, "block_auto_adjust_ff_dim", json_false());
}

const struct gguf_architecture gguf_lfm2 = {
    .name = "lfm2",
    .model_type = "lfm2",
    .configure = configure,
    .outer_rules = outer_rules,
    .layer_rules = layer_rules,
};
