/* Llama 2 and 3, SmolLM2 and TinyLlama: the shared transformer as it is. */
#include "model/architecture/family.h"

static void configure(struct loader *loader, struct transformer_config *config)
{
    family_read_attention_bias(loader, config);
    config->mlp_bias = loader_flag(loader, "mlp_bias", false);
}

static const struct family llama = {
    .context_length = 2048,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure,
};

const struct architecture architecture_llama = {
    .model_type = "llama",
    .load = transformer_load,
    .forward = transformer_forward,
    .family = &llama,
};
