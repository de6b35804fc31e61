/* OLMo 2 has its norms after the sublayers, and normalises all query or key heads together. In
 * Olmo 3, three layers of four are local, and their RoPE is not scaled. */
#include "model/architecture/transformer.h"

static void configure_olmo3(struct loader *loader, struct transformer_config *config)
{
    family_read_attention_bias(loader, config);
    config->window = family_read_window(loader);
    config->global_period = 4;
}

static void plan_layer(struct loader *loader, size_t layer, struct layer_plan *plan)
{
    (void)loader;
    (void)layer;
    plan->mixer_norms = (struct sublayer_norms){.after = "post_attention_layernorm.weight"};
    plan->mlp_norms = (struct sublayer_norms){.after = "post_feedforward_layernorm.weight"};
}

const struct family family_olmo2 = {
    .architecture = {"olmo2", transformer_load, transformer_forward},
    .context_length = 2048,
    .norm_epsilon = 1e-5,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .normalises_heads = true,
    .has_wide_norms = true,
    .configure = family_read_attention_bias,
    .plan_layer = plan_layer,
};

const struct family family_olmo3 = {
    .architecture = {"olmo3", transformer_load, transformer_forward},
    .context_length = 2048,
    .norm_epsilon = 1e-5,
    .rope_base = 500000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .normalises_heads = true,
    .has_wide_norms = true,
    .lists_layer_types = true,
    .local_rope_base = 500000,
    .configure = configure_olmo3,
    .plan_layer = plan_layer,
};
