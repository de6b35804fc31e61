/* Granite with experts in every layer. */
#include "model/architecture/transformer.h"

static const struct expert_names names[] = {
    {EXPERTS_STACKED, "block_sparse_moe.", "router.layer", "input_linear.weight", NULL,
     "output_linear.weight"},
    {EXPERTS_STACKED, "block_sparse_moe.", "router", "experts.gate_up_proj", NULL,
     "experts.down_proj"},
    {0},
};

static void configure(struct loader *loader, struct transformer_config *config)
{
    config->experts = expert_config_usual(8, 2, config->inner_width);
    config->experts.names = names;
    expert_config_read_counts(loader, &config->experts);

    family_read_attention_bias(loader, config);
    family_read_multipliers(loader, config);
}

const struct family family_granitemoe = {
    .architecture = {"granitemoe", transformer_load, transformer_forward},
    .context_length = 2048,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure,
};
