/* A family of models that run on the transformer of transformer.h. Each is a small file in
 * families/ that says how it departs from Llama, and what a key missing from config.json means. */
#pragma once

#include "model/architecture/architecture.h"

/* All that the forward pass depends on, apart from the weights. */
struct transformer_config {
    size_t vocabulary_size;
    size_t width;
    size_t inner_width;
    struct attention_shape attention;

    float norm_epsilon;
    float embedding_scale;
    float attention_scale;
    enum epilogue activation;
    bool tied_head;

    bool qkv_bias;
    bool attention_out_bias;
    bool mlp_bias;

    /* Local layers see only `window` positions. Unless "layer_types" lists them, they are those
     * from `first_local_layer` on, less every `global_period`th if that is above 0. */
    size_t window; /* 0 when no layer is local */
    size_t first_local_layer;
    size_t global_period;
};

/* The names of the gains of the norms around a sublayer. */
struct sublayer_norms {
    const char *before;
    const char *after; /* or NULL */
};

/* What one layer is made of; see sublayers/sublayer.h. */
struct layer_plan {
    const struct sublayer_kind *mixer;
    struct sublayer_norms mixer_norms;
    const struct sublayer_kind *mlp;
    struct sublayer_norms mlp_norms;
};

struct family {
    struct architecture architecture; /* first, so that `transformer_load` finds the family */

    /* transformers' defaults, where a saved configuration may rely on them. */
    size_t context_length;
    size_t kv_head_count; /* 0: as many as the query heads */
    size_t head_size;     /* 0: the width over the heads */
    bool tied_head;
    double rope_base;

    const char *activation_key;
    const char *activation;

    bool normalises_heads; /* an RMS norm on each query and key head */
    float gain_offset;     /* added to every norm's stored gain */

    bool lists_layer_types; /* "layer_types" may make some layers local and others global */
    double local_rope_base; /* above 0 if local layers have their own RoPE frequencies */

    /* Reads the keys that only this family has. */
    void (*configure)(struct loader *loader, struct transformer_config *config);

    /* Optional: changes the plan of a layer, which starts as Llama's. */
    void (*plan_layer)(struct loader *loader, size_t layer, struct layer_plan *plan);
};

struct transformer_config family_read_config(const struct family *family, struct loader *loader);

/* The window of one layer; 0 for a global one. */
size_t family_layer_window(const struct family *family, const struct transformer_config *config,
                           struct loader *loader, size_t layer);

/* For `configure`. "sliding_window" is 4096 when absent, and 0 when null. */
size_t family_read_window(struct loader *loader);
void family_read_attention_bias(struct loader *loader, struct transformer_config *config);
