/* GPT-NeoX and Pythia: layer norms, partial rotation, and an MLP without a gate that usually runs
 * beside attention instead of after it. */
#include "model/architecture/sublayers/sublayer.h"
#include "model/architecture/transformer.h"

/* Some versions of transformers save both keys, but only the family's own one counts. */
static void refuse_disagreement(struct loader *loader, const char *usual_key, const char *own_key,
                                double fallback)
{
    double own = loader_number(loader, own_key, fallback);
    if (loader_number(loader, usual_key, own) != own) {
        loader_fail(loader, "config.json: \"%s\" differs from \"%s\"", usual_key, own_key);
    }
}

static void configure(struct loader *loader, struct transformer_config *config)
{
    bool has_usual_head = loader_tensor(loader, "lm_head.weight") != NULL;
    config->names = (struct module_names){
        .prefix = "gpt_neox.",
        .embedding = "embed_in",
        .final_norm = "final_layer_norm.weight",
        .head = has_usual_head ? "lm_head" : "embed_out",
        .attention = "attention",
        .fused_qkv = "query_key_value",
        .attention_out = "dense",
    };
    config->fuses_by_head = true;
    config->is_parallel = loader_flag(loader, "use_parallel_residual", true);
    config->qkv_bias = loader_flag(loader, "attention_bias", true);
    config->attention_out_bias = config->qkv_bias;
    config->mlp_bias = true;

    refuse_disagreement(loader, "rope_theta", "rotary_emb_base", 10000);
    refuse_disagreement(loader, "partial_rotary_factor", "rotary_pct", 0.25);
    if (config->attention.kv_head_count != config->attention.head_count) {
        loader_fail(loader, "config.json: \"num_key_value_heads\" is not supported");
    }
}

static void plan_layer(struct loader *loader, size_t layer, struct layer_plan *plan)
{
    (void)loader;
    (void)layer;
    plan->mlp = &sublayer_plain_mlp;
}

const struct family family_gpt_neox = {
    .architecture = {"gpt_neox", transformer_load, transformer_forward},
    .context_length = 2048,
    .norm_epsilon = 1e-5,
    .rope_base = 10000,
    .rotated_share = 0.25,
    .rope_base_key = "rotary_emb_base",
    .rotated_share_key = "rotary_pct",
    .activation_key = "hidden_act",
    .activation = "gelu",
    .has_layer_norms = true,
    .configure = configure,
    .plan_layer = plan_layer,
};
