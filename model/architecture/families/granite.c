/* Granite: Llama with multipliers of the embedding, attention, residuals and logits. */
#include "model/architecture/transformer.h"

static void configure(struct loader *loader, struct transformer_config *config)
{
    family_read_attention_bias(loader, config);
    family_read_multipliers(loader, config);
    config->mlp_bias = loader_flag(loader, "mlp_bias", false);
}

const struct family family_granite = {
    .architecture = {"granite", transformer_load, transformer_forward},
    .context_length = 2048,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure,
};
