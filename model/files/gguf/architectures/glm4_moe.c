/* GLM-4.5 and its successors. */
#include "model/files/gguf/config.h"

enum {
    SIGMOID_GATING = 2
};

static const struct tensor_rule layer_rules[] = {
    {"exp_probs_b.bias", .name = "mlp.gate.e_score_correction_bias"},
    {"ffn_gate_shexp", .name = "mlp.shared_experts.gate_proj"},
    {"ffn_up_shexp", .name = "mlp.shared_experts.up_proj"},
    {"ffn_down_shexp", .name = "mlp.shared_experts.down_proj"},
    {0},
};

static void configure(struct translation *translation)
{
    json_t *config = translation->config;
    gguf_config_experts(translation);
    translation_expect(translation, "expert_gating_func", SIGMOID_GATING);
    translation_copy(translation, "expert_shared_count", config, "n_shared_experts");
    translation_copy(translation, "expert_group_count", config, "n_group");
    translation_copy(translation, "expert_group_used_count", config, "topk_group");
    translation_copy(translation, "expert_weights_scale", config, "routed_scaling_factor");
    translation_set(translation, "norm_topk_prob",
                    json_boolean(translation_flag(translation, "expert_weights_norm", false)));
    translation_set_size(translation, "first_k_dense_replace",
                         translation_count(translation, "leading_dense_block_count", 0));

    bool has_norms = translation_any_tensor(translation, "attn_q_norm.weight") != NULL;
    translation_set(translation, "use_qk_norm", json_boolean(has_norms));
}

const struct gguf_architecture gguf_glm4moe = {
    .name = "glm4moe",
    .model_type = "glm4_moe",
    .configure = configure,
    .layer_rules = layer_rules,
};
