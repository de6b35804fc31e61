/* A family of models that run on the transformer of transformer.h. Each is a small file in
 * families/ that says how it departs from Llama, and what a key missing from config.json means. */
#pragma once

#include "model/architecture/architecture.h"
#include "model/architecture/expert_config.h"

/* What a family calls its modules. They start as Llama's. */
struct module_names {
    const char *prefix; /* that every name may start with */
    const char *embedding;
    const char *final_norm; /* its gain */
    const char *head;

    const char *attention; /* within a layer; the next are within this */
    const char *fused_qkv; /* NULL if there are "q_proj", "k_proj" and "v_proj" */
    const char *attention_out;
    const char *query_norm; /* its gain */
    const char *key_norm;

    const char *mlp; /* a gated one; likewise */
    const char *mlp_gate;
    const char *mlp_up;
    const char *mlp_down;
};

/* All that the forward pass depends on, apart from the weights. */
struct transformer_config {
    size_t vocabulary_size;
    size_t width;
    size_t inner_width;
    struct attention_shape attention;
    struct expert_config experts;

    float norm_epsilon;
    float gain_offset; /* the family's, unless the stored gains include it */
    float embedding_scale;
    float attention_scale;
    float residual_scale; /* of what a sublayer adds, unless there is a norm after it */
    float logit_scale;
    float logit_cap; /* 0 for none */
    enum epilogue activation;
    bool tied_head;
    bool is_parallel; /* a layer's MLP does not see what its mixer adds */

    /* Later layers than these store no keys or values, and borrow those of the last that does and
     * is as local or global as they are. Their MLPs may have another width. */
    size_t storing_layer_count;
    size_t borrowing_inner_width;
    size_t layer_embedding_width; /* 0 without per-layer embeddings */

    struct module_names names;
    bool fuses_by_head; /* the fused outputs are one head's query, key and value, then the next's */
    bool fuses_gate;    /* "gate_up_proj" holds the MLP's gate and then its up */

    bool normalises_heads; /* it starts as the family's */
    bool gates_attention;  /* "q_proj" gives each head's query, and then a gate for its result */
    bool qkv_bias;
    bool attention_out_bias;
    bool mlp_bias;

    /* Local layers see only `window` positions. Unless "layer_types" lists them, they are those
     * from `first_local_layer` on, less every `global_period`th if that is above 0. */
    size_t window; /* 0 when no layer is local */
    size_t first_local_layer;
    size_t global_period;
    bool lists_layer_types; /* it starts as the family's */
};

/* One layer's attention. */
struct attention_design {
    struct attention_shape heads;
    size_t window; /* 0 for a global layer */
    bool has_rope;
    bool keys_are_values; /* before their norms and RoPE */
};

/* The names of the gains of the norms around a sublayer. */
struct sublayer_norms {
    const char *before; /* NULL only if there is one after */
    const char *after;  /* or NULL */
};

/* What one layer is made of; see sublayers/sublayer.h. */
struct layer_plan {
    const struct sublayer_kind *mixer;
    struct sublayer_norms mixer_norms;
    const struct sublayer_kind *mlp;
    struct sublayer_norms mlp_norms;
    const char *stream_scale; /* a number that multiplies the stream at its end; or NULL */
};

struct family {
    struct architecture architecture; /* first, so that `transformer_load` finds the family */

    /* transformers' defaults, where a saved configuration may rely on them. */
    size_t vocabulary_size; /* 0: config.json must give it */
    size_t head_count;      /* likewise */
    size_t inner_width;     /* likewise */
    size_t context_length;
    size_t kv_head_count; /* 0: as many as the query heads */
    size_t head_size;     /* 0: the width over the heads */
    bool tied_head;
    double norm_epsilon; /* 0: 1e-6 */
    double rope_base;
    double rotated_share;    /* of a head. 0: all, and the family allows nothing else */
    size_t original_context; /* 0: the one among RoPE's parameters */

    /* The JSON of "rope_parameters", for a config.json without them. NULL: plain RoPE. */
    const char *rope_parameters;

    /* The keys of `rope_base` and `rotated_share`, if they are not the usual ones. */
    const char *rope_base_key;
    const char *rotated_share_key;
    bool has_old_rope_types; /* "su" and "yarn" mean LongRoPE */
    bool grows_queries;      /* by RoPE's "llama_4_scaling_beta" */

    const char *activation_key;
    const char *activation;

    bool normalises_heads;  /* an RMS norm on each query and key head */
    bool has_wide_norms;    /* those two norms are over all the heads together */
    bool normalises_values; /* an RMS norm without a gain on each value head */
    bool has_layer_norms;   /* with biases, in place of RMS norms */
    float gain_offset;      /* added to every norm's stored gain */

    bool pads_placeholders; /* in a wrapper; see `struct placeholders` */
    bool has_sinks;         /* a learned score for each head, that competes with the positions */

    bool lists_layer_types; /* "layer_types" may make some layers local and others global */
    double local_rope_base; /* above 0 if local layers have their own RoPE frequencies */

    /* Optional: reads the keys that only this family has. */
    void (*configure)(struct loader *loader, struct transformer_config *config);

    /* Optional: changes the plan of a layer, which starts as Llama's. */
    void (*plan_layer)(struct loader *loader, size_t layer, struct layer_plan *plan);

    /* Optional: changes a layer's attention, which starts as the configuration gives it. */
    void (*design_attention)(struct loader *loader, const struct transformer_config *config,
                             size_t layer, struct attention_design *design);
};

struct transformer_config family_read_config(const struct family *family, struct loader *loader);

struct attention_design family_design_attention(const struct family *family,
                                                const struct transformer_config *config,
                                                struct loader *loader, size_t layer);

/* What "layer_types" calls a layer, or NULL if there is no such list. */
const char *family_layer_type(struct loader *loader, size_t layer);

/* Fails the loader unless attention can have these heads. */
void family_check_heads(struct loader *loader, const struct attention_shape *heads);

/* The rest is for `configure`. */

/* For a key that transformers ignores and other programs obey. */
void family_require_flag(struct loader *loader, const char *key, bool value);

/* "sliding_window" is 4096 when absent, and 0 when null. */
size_t family_read_window(struct loader *loader);
/* The same for a family in which it is 0 when absent. */
size_t family_read_optional_window(struct loader *loader);

/* Granite's four, for the embedding, attention, residuals and logits. */
void family_read_multipliers(struct loader *loader, struct transformer_config *config);
void family_read_logit_cap(struct loader *loader, struct transformer_config *config);
void family_read_attention_bias(struct loader *loader, struct transformer_config *config);
