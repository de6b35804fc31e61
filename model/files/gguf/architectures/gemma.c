/* Gemma 3 and Gemma 4. */
#include <stdlib.h>

#include "base/memory.h"
#include "model/files/gguf/config.h"

enum {
    GLOBAL_PERIOD = 6,
    LOCAL_ROPE_BASE = 10000,
    LAYERS_OF_27B = 62,
};

static const struct tensor_rule outer_rules[] = {
    {"per_layer_token_embd", .name = "model.embed_tokens_per_layer"},
    {"per_layer_model_proj", .name = "model.per_layer_model_projection"},
    {"per_layer_proj_norm", .name = "model.per_layer_projection_norm"},
    {0},
};

static const struct tensor_rule layer_rules[] = {
    {"ffn_norm", .name = "pre_feedforward_layernorm"},
    {"layer_output_scale.weight", .name = "layer_scalar"},

    {"inp_gate", .name = "per_layer_input_gate"},
    {"proj", .name = "per_layer_projection"},
    {"post_norm", .name = "post_per_layer_input_norm"},

    {"post_ffw_norm_1", .name = "post_feedforward_layernorm_1"},
    {"pre_ffw_norm_2", .name = "pre_feedforward_layernorm_2"},
    {"post_ffw_norm_2", .name = "post_feedforward_layernorm_2"},
    {"ffn_gate_inp", .name = "router.proj"},
    {"ffn_gate_inp.scale", .name = "router.scale"},
    {"ffn_down_exps.scale", .name = "router.per_expert_scale"},
    {"ffn_gate_exps.weight", .name = "experts.gate_proj"},
    {"ffn_up_exps.weight", .name = "experts.up_proj"},
    {"ffn_gate_up_exps.weight", .name = "experts.gate_up_proj"},
    {"ffn_down_exps.weight", .name = "experts.down_proj"},
    {0},
};

static void configure_both(struct translation *translation)
{
    gguf_config_local_layers(translation, GLOBAL_PERIOD);
    gguf_config_local_rope(translation, LOCAL_ROPE_BASE);
    translation_copy(translation, "final_logit_softcapping", translation->config,
                     "final_logit_softcapping");
}

static void configure_gemma3(struct translation *translation)
{
    configure_both(translation);

    /* The file does not have this number, which is the size of a head in all but one model. */
    size_t share = gguf_config_size(translation, "hidden_size") /
                   gguf_config_size(translation, "num_attention_heads");
    size_t head_size = gguf_config_size(translation, "head_dim");
    translation_set_size(translation, "query_pre_attn_scalar",
                         translation->layer_count == LAYERS_OF_27B ? share : head_size);
}

/* The usual keys describe the global layers' heads, and in transformers the local layers'. */
static void read_heads(struct translation *translation)
{
    size_t global_size = gguf_config_size(translation, "head_dim");
    size_t local_size = translation_count(translation, "attention.key_length_swa", global_size);
    translation_expect(translation, "attention.value_length_swa", (double)local_size);
    translation_expect(translation, "rope.dimension_count_swa", (double)local_size);
    translation_set_size(translation, "head_dim", local_size);

    json_t *global_layers = json_object();
    size_t usual_count = gguf_config_size(translation, "num_key_value_heads");
    for (size_t layer = 0; layer < translation->layer_count; layer++) {
        size_t count =
            translation_layer_count(translation, "attention.head_count_kv", layer, usual_count);
        if (gguf_config_layer_is(translation, layer, "sliding_attention")) {
            translation_set_size(translation, "num_key_value_heads", count);
            continue;
        }

        char *number = memory_format("%zu", layer);
        json_object_set_new(global_layers, number,
                            json_pack("{sI, sI}", "head_dim", (json_int_t)global_size,
                                      "num_key_value_heads", (json_int_t)count));
        free(number);
    }
    translation_set(translation, "per_layer_config", global_layers);

    if (gguf_config_layer_is(translation, translation->layer_count - 1, "sliding_attention")) {
        translation_fail(translation, "attention.sliding_window_pattern",
                         "must make the last layer global");
    }
}

static bool has_keys_without_values(const struct translation *translation)
{
    bool has_them = false;
    for (size_t layer = 0; layer < translation->layer_count; layer++) {
        has_them |= translation_layer_tensor(translation, layer, "attn_k.weight") != NULL &&
                    translation_layer_tensor(translation, layer, "attn_v.weight") == NULL;
    }
    return has_them;
}

static void configure_gemma4(struct translation *translation)
{
    configure_both(translation);
    read_heads(translation);
    translation_set(translation, "attention_k_eq_v",
                    json_boolean(has_keys_without_values(translation)));
    translation_copy(translation, "attention.shared_kv_layers", translation->config,
                     "num_kv_shared_layers");

    size_t first_width = gguf_config_size(translation, "intermediate_size");
    size_t last_width = translation_layer_count(translation, "feed_forward_length",
                                                translation->layer_count - 1, first_width);
    translation_set(translation, "use_double_wide_mlp", json_boolean(last_width != first_width));

    translation_set_size(translation, "hidden_size_per_layer_input",
                         translation_count(translation, "embedding_length_per_layer_input", 0));
    translation_set_size(translation, "vocab_size_per_layer_input",
                         gguf_config_size(translation, "vocab_size"));

    if (translation_count(translation, "expert_count", 0) > 0) {
        gguf_config_experts(translation);
        translation_set(translation, "enable_moe_block", json_true());
        translation_set_size(translation, "top_k_experts",
                             gguf_config_size(translation, "num_experts_per_tok"));
    }
}

const struct gguf_architecture gguf_gemma3 = {
    .name = "gemma3",
    .model_type = "gemma3_text",
    .configure = configure_gemma3,
    .layer_rules = layer_rules,
};

const struct gguf_architecture gguf_gemma4 = {
    .name = "gemma4",
    .model_type = "gemma4_text",
    .configure = configure_gemma4,
    .outer_rules = outer_rules,
    .layer_rules = layer_rules,
};
