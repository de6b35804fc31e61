/* gpt-oss: experts with biases and a clamped SwiGLU, attention sinks, and a short window in every
 * other layer. */
#include "model/architecture/transformer.h"

static const struct expert_names names[] = {
    {EXPERTS_INTERLEAVED, "mlp.", "router", "experts.gate_up_proj", NULL, "experts.down_proj"},
    {0},
};

static const char usual_rope[] = "{\"rope_type\": \"yarn\", \"factor\": 32, \"truncate\": false,"
                                 " \"original_max_position_embeddings\": 4096}";

static void read_experts(struct loader *loader, struct transformer_config *config)
{
    config->experts = expert_config_usual(128, 4, config->inner_width);
    config->experts.names = names;
    config->experts.clamp.limit = (float)loader_positive(loader, "swiglu_limit", 7);
    config->experts.clamp.slope = (float)loader_number(loader, "swiglu_alpha", 1.702);
    expert_config_read_counts(loader, &config->experts);

    if (config->activation != EPILOGUE_SILU) {
        loader_refuse_unused(loader, "hidden_act", "this architecture has its own activation");
    }
}

static void configure(struct loader *loader, struct transformer_config *config)
{
    read_experts(loader, config);
    config->qkv_bias = loader_flag(loader, "attention_bias", true);
    config->attention_out_bias = config->qkv_bias;

    bool has_window = json_object_get(loader->section, "sliding_window") != NULL;
    config->window = has_window ? family_read_optional_window(loader) : 128;
    config->global_period = 2;
}

const struct family family_gpt_oss = {
    .architecture = {"gpt_oss", transformer_load, transformer_forward},
    .context_length = 131072,
    .kv_head_count = 8,
    .head_size = 64,
    .norm_epsilon = 1e-5,
    .rope_base = 150000,
    .rope_parameters = usual_rope,
    .activation_key = "hidden_act",
    .activation = "silu",
    .has_sinks = true,
    .lists_layer_types = true,
    .configure = configure,
};
