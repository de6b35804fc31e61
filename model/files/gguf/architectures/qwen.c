/* Qwen2 and Qwen3, with or without experts. */
#include "model/files/gguf/config.h"

static void configure_qwen2_moe(struct translation *translation)
{
    gguf_config_qwen_experts(translation, false);
    json_t *has_bias = json_object_get(translation->config, "attention_bias");
    translation_set(translation, "qkv_bias", json_incref(has_bias));
}

static void configure_qwen3_moe(struct translation *translation)
{
    gguf_config_qwen_experts(translation, true);
}

const struct gguf_architecture gguf_qwen2 = {.name = "qwen2", .model_type = "qwen2"};

const struct gguf_architecture gguf_qwen3 = {.name = "qwen3", .model_type = "qwen3"};

const struct gguf_architecture gguf_qwen2moe = {
    .name = "qwen2moe",
    .model_type = "qwen2_moe",
    .configure = configure_qwen2_moe,
};

const struct gguf_architecture gguf_qwen3moe = {
    .name = "qwen3moe",
    .model_type = "qwen3_moe",
    .configure = configure_qwen3_moe,
};
