/* Gemma 3's text model: four norms a layer, and mostly local layers, with their own RoPE base. */
#include <math.h>

#include "model/architecture/transformer.h"

enum {
    MAX_SCALAR = 1 << 24
};

static void configure(struct loader *loader, struct transformer_config *config)
{
    size_t scalar = loader_size(loader, "query_pre_attn_scalar", 256, MAX_SCALAR);
    config->attention_scale = (float)(1 / sqrt((double)scalar));
    config->embedding_scale = (float)sqrt((double)config->width);
    config->window = family_read_window(loader);
    config->global_period = loader_size(loader, "sliding_window_pattern", 6, MAX_SCALAR);
    family_read_attention_bias(loader, config);

    /* transformers applies it only to the text model alone. */
    if (!loader_is_wrapped(loader)) {
        family_read_logit_cap(loader, config);
    }
}

static void plan_layer(struct loader *loader, size_t layer, struct layer_plan *plan)
{
    (void)loader;
    (void)layer;
    plan->mixer_norms.after = "post_attention_layernorm.weight";
    plan->mlp_norms.before = "pre_feedforward_layernorm.weight";
    plan->mlp_norms.after = "post_feedforward_layernorm.weight";
}

const struct family family_gemma3_text = {
    .architecture = {"gemma3_text", transformer_load, transformer_forward},
    .vocabulary_size = 262208,
    .head_count = 8,
    .context_length = 131072,
    .kv_head_count = 4,
    .head_size = 256,
    .tied_head = true,
    .rope_base = 1000000,
    .activation_key = "hidden_activation",
    .activation = "gelu_pytorch_tanh",
    .normalises_heads = true,
    .gain_offset = 1,
    .lists_layer_types = true,
    .local_rope_base = 10000,
    .configure = configure,
    .plan_layer = plan_layer,
};
