/* Mistral: every layer may have a sliding window. */
#include "model/architecture/family.h"

static void configure(struct loader *loader, struct transformer_config *config)
{
    config->window = family_read_window(loader);
}

static const struct family mistral = {
    .context_length = 131072,
    .kv_head_count = 8,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure,
};

const struct architecture architecture_mistral = {
    .model_type = "mistral",
    .load = transformer_load,
    .forward = transformer_forward,
    .family = &mistral,
};
