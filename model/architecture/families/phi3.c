/* Phi-3 and Phi-4: fused projections, and often partial rotation and LongRoPE. */
#include "model/architecture/transformer.h"

static void configure(struct loader *loader, struct transformer_config *config)
{
    config->names.fused_qkv = "qkv_proj";
    config->fuses_gate = true;
    config->window = family_read_optional_window(loader);
}

const struct family family_phi3 = {
    .architecture = {"phi3", transformer_load, transformer_forward},
    .context_length = 4096,
    .norm_epsilon = 1e-5,
    .rope_base = 10000,
    .rotated_share = 1,
    .original_context = 4096,
    .has_old_rope_types = true,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure,
};
