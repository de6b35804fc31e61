/* Mixtral: Mistral with experts in every layer. */
#include "model/architecture/transformer.h"

static const struct expert_names names[] = {
    {EXPERTS_SINGLE, "block_sparse_moe.", "gate", "w1", "w3", "w2"},
    {EXPERTS_STACKED, "mlp.", "gate", "experts.gate_up_proj", NULL, "experts.down_proj"},
    {0},
};

static void configure(struct loader *loader, struct transformer_config *config)
{
    config->experts = expert_config_usual(8, 2, config->inner_width);
    config->experts.names = names;
    expert_config_read_counts(loader, &config->experts);

    config->window = family_read_optional_window(loader);
}

const struct family family_mixtral = {
    .architecture = {"mixtral", transformer_load, transformer_forward},
    .context_length = 131072,
    .kv_head_count = 8,
    .norm_epsilon = 1e-5,
    .rope_base = 1e6,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure,
};
