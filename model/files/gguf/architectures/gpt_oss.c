/* gpt-oss. The converter takes its interleaved gates and ups apart. */
#include "model/files/gguf/config.h"

static const struct tensor_rule layer_rules[] = {
    {"attn_sinks.weight", .name = "self_attn.sinks"},
    {"ffn_gate_inp", .name = "mlp.router"},
    {"ffn_gate_exps.bias", .name = "mlp.experts.gate_proj_bias"},
    {"ffn_up_exps.bias", .name = "mlp.experts.up_proj_bias"},
    {"ffn_down_exps.bias", .name = "mlp.experts.down_proj_bias"},
    {"ffn_gate_up_exps", .name = NULL},
    {0},
};

static void configure(struct translation *translation)
{
    gguf_config_experts(translation);
    gguf_config_local_layers(translation, 2);

    /* Older files lack the key, and the published models have this value. */
    json_t *rope = json_object_get(translation->config, "rope_parameters");
    if (json_object_get(rope, "mscale") != NULL && json_object_get(rope, "truncate") == NULL) {
        json_object_set_new(rope, "truncate", json_false());
    }
}

const struct gguf_architecture gguf_gpt_oss = {
    .name = "gpt-oss",
    .model_type = "gpt_oss",
    .configure = configure,
    .layer_rules = layer_rules,
};
