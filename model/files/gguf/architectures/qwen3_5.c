/* Qwen3.5, and Qwen3-Next, which the converter stores much like it. */
#include "model/files/gguf/config.h"

static const struct tensor_rule recurrent_rules[] = {
    {"attn_qkv", .name = "linear_attn.in_proj_qkv"},
    {"attn_gate", .name = "linear_attn.in_proj_z"},
    {"attn_qkv_gate", "linear_attn.in_proj_qkv", VIEW_BEFORE_GATES},
    {"attn_qkv_gate", "linear_attn.in_proj_z", VIEW_GATES},

    {"ssm_beta", .name = "linear_attn.in_proj_b"},
    {"ssm_alpha", .name = "linear_attn.in_proj_a"},
    {"ssm_beta_alpha", "linear_attn.in_proj_b", VIEW_FIRST_HALF},
    {"ssm_beta_alpha", "linear_attn.in_proj_a", VIEW_SECOND_HALF},
    {"ssm_ba", "linear_attn.in_proj_b", VIEW_FIRST_OF_GROUPS},
    {"ssm_ba", "linear_attn.in_proj_a", VIEW_SECOND_OF_GROUPS},

    {"ssm_conv1d", "linear_attn.conv1d", VIEW_TAPS},
    {"ssm_a", .name = "linear_attn.A"},
    {"ssm_dt.bias", .name = "linear_attn.dt_bias"},
    {"ssm_norm", .name = "linear_attn.norm"},
    {"ssm_out", .name = "linear_attn.out_proj"},
    {0},
};

static void read_layer_types(struct translation *translation)
{
    static const char key[] = "attention.recurrent_layers";
    size_t interval = translation_count(translation, "full_attention_interval", 4);

    json_t *types = json_array();
    for (size_t layer = 0; layer < translation->layer_count; layer++) {
        const json_t *listed = translation_layer_value(translation, key, layer);
        bool is_recurrent = listed != NULL ? json_is_true(listed) || json_integer_value(listed) != 0
                                           : interval == 0 || (layer + 1) % interval != 0;
        json_array_append_new(types,
                              json_string(is_recurrent ? "linear_attention" : "full_attention"));
    }
    translation_set(translation, "layer_types", types);
}

static void configure(struct translation *translation)
{
    size_t value_heads = translation_size(translation, "ssm.time_step_rank");
    translation_set_size(translation, "linear_num_value_heads", value_heads);
    translation_set_size(translation, "linear_value_head_dim",
                         translation_size(translation, "ssm.inner_size") / value_heads);
    translation_set_size(translation, "linear_num_key_heads",
                         translation_size(translation, "ssm.group_count"));
    translation_set_size(translation, "linear_key_head_dim",
                         translation_size(translation, "ssm.state_size"));
    translation_set_size(translation, "linear_conv_kernel_dim",
                         translation_size(translation, "ssm.conv_kernel"));
    read_layer_types(translation);

    /* On text, the three axes of a position are equal. */
    translation_value(translation, "rope.dimension_sections");
}

static void configure_moe(struct translation *translation)
{
    configure(translation);
    gguf_config_qwen_experts(translation, true);
}

const struct gguf_architecture gguf_qwen35 = {
    .name = "qwen35",
    .model_type = "qwen3_5_text",
    .configure = configure,
    .recurrent_rules = recurrent_rules,
    .tiles_value_heads = true,
};

const struct gguf_architecture gguf_qwen35moe = {
    .name = "qwen35moe",
    .model_type = "qwen3_5_moe_text",
    .configure = configure_moe,
    .recurrent_rules = recurrent_rules,
    .tiles_value_heads = true,
};

const struct gguf_architecture gguf_qwen3next = {
    .name = "qwen3next",
    .model_type = "qwen3_next",
    .configure = configure_moe,
    .recurrent_rules = recurrent_rules,
};
