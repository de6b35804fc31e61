/* Llama, and those that the converter treats as Llama. Mistral and Mixtral have its name too. */
#include "model/files/gguf/config.h"

static void configure_llama(struct translation *translation)
{
    bool has_window = gguf_config_window(translation);
    if (translation_count(translation, "expert_count", 0) > 0) {
        gguf_config_experts(translation);
        translation_set(translation, "model_type", json_string("mixtral"));
    } else if (has_window) {
        translation_set(translation, "model_type", json_string("mistral"));
    }
}

static void configure_mistral3(struct translation *translation)
{
    json_t *rope = json_object_get(translation->config, "rope_parameters");
    double growth = translation_number(translation, "attention.temperature_scale", 0);
    json_object_set_new(rope, "llama_4_scaling_beta", json_real(growth));
    gguf_config_window(translation);
}

static void configure_smollm3(struct translation *translation)
{
    static const char key[] = "attention.rope_pattern";
    if (translation_value(translation, key) == NULL) {
        return;
    }

    json_t *pattern = json_array();
    for (size_t layer = 0; layer < translation->layer_count; layer++) {
        const json_t *has_rope = translation_layer_value(translation, key, layer);
        if (!json_is_boolean(has_rope)) {
            translation_fail(translation, key, "must be true or false for each layer");
        }
        json_array_append_new(pattern, json_integer(json_is_true(has_rope)));
    }
    translation_set(translation, "no_rope_layers", pattern);
}

const struct gguf_architecture gguf_llama = {
    .name = "llama",
    .model_type = "llama",
    .configure = configure_llama,
    .interleaves_pairs = true,
};

const struct gguf_architecture gguf_mistral3 = {
    .name = "mistral3",
    .model_type = "ministral3",
    .configure = configure_mistral3,
    .interleaves_pairs = true,
};

const struct gguf_architecture gguf_smollm3 = {
    .name = "smollm3",
    .model_type = "smollm3",
    .configure = configure_smollm3,
    .interleaves_pairs = true,
};
