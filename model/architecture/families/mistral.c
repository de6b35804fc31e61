/* Mistral: every layer may have a sliding window. */
#include "model/architecture/transformer.h"

static void configure(struct loader *loader, struct transformer_config *config)
{
    config->window = family_read_window(loader);
}

const struct family family_mistral = {
    .architecture = {"mistral", transformer_load, transformer_forward},
    .context_length = 131072,
    .kv_head_count = 8,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure,
};
