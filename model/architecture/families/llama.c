/* Llama 2 and 3, SmolLM2 and TinyLlama: the shared transformer as it is. */
#include "model/architecture/transformer.h"

/* With such a key, transformers forgets old positions as it generates, but not within a prompt. */
static void refuse_window(struct loader *loader, const char *key, size_t context_length)
{
    double window = json_number_value(json_object_get(loader->section, key));
    if (window > 0 && window < (double)context_length) {
        loader_refuse_unused(loader, key, "Llama attends to all positions, so remove it");
    }
}

static void configure(struct loader *loader, struct transformer_config *config)
{
    family_read_attention_bias(loader, config);
    config->mlp_bias = loader_flag(loader, "mlp_bias", false);

    refuse_window(loader, "attention_chunk_size", config->attention.context_length);
    if (!json_is_false(json_object_get(loader->section, "use_sliding_window"))) {
        refuse_window(loader, "sliding_window", config->attention.context_length);
    }
}

const struct family family_llama = {
    .architecture = {"llama", transformer_load, transformer_forward},
    .context_length = 2048,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure,
};
