/* Self-attention with grouped queries and rotary positions. */
#include "base/memory.h"
#include "model/architecture/key_statistics.h"
#include "model/architecture/sublayers/sublayer.h"

struct self_attention {
    struct linear to_heads; /* width → (heads + 2 × kv heads) × head size */
    struct attention attention;
    struct linear from_heads; /* heads × head size → width */

    struct activations *qkv;
    struct activations *mixed;
};

static void forward(const void *self, struct backend *backend, const struct activations *in,
                    enum epilogue epilogue, struct activations *out)
{
    const struct self_attention *mixer = self;
    const struct backend_operations *op = backend->operations;

    op->linear(backend, &mixer->to_heads, EPILOGUE_STORE, in, mixer->qkv);
    op->attend(backend, &mixer->attention, mixer->qkv, mixer->mixed);
    op->linear(backend, &mixer->from_heads, epilogue, mixer->mixed, out);
}

static void load_key_statistics(const struct builder *builder, const struct sublayer_place *place,
                                const float *frequencies, struct attention *attention)
{
    struct loader *loader = builder->loader;
    loader_set_scope(loader, "layers.%zu.", place->layer);
    struct key_sources sources = {
        .shape = &builder->config.attention,
        .input_gain = loader_tensor(loader, place->norm_name),
        .gain_offset = builder->family->gain_offset,
        .layout = MATRIX_BY_OUTPUT,
        .queries.weights = loader_tensor(loader, "self_attn.q_proj.weight"),
        .keys.weights = loader_tensor(loader, "self_attn.k_proj.weight"),
        .frequencies = frequencies,
    };
    if (builder->config.qkv_bias) {
        sources.queries.bias = loader_tensor(loader, "self_attn.q_proj.bias");
        sources.keys.bias = loader_tensor(loader, "self_attn.k_proj.bias");
    }
    if (builder->family->normalises_heads) {
        sources.queries.gain = loader_tensor(loader, "self_attn.q_norm.weight");
        sources.keys.gain = loader_tensor(loader, "self_attn.k_norm.weight");
    }
    key_statistics_load(loader, &sources, attention);
}

static void *load(struct builder *builder, const struct sublayer_place *place)
{
    const struct transformer_config *config = &builder->config;
    struct loader *loader = builder->loader;
    size_t head_size = config->attention.head_size;
    size_t query_width = config->attention.head_count * head_size;
    size_t key_width = config->attention.kv_head_count * head_size;

    size_t window = family_layer_window(builder->family, config, loader, place->layer);
    bool has_local_rope = window > 0 && builder->family->local_rope_base > 0;
    struct self_attention *mixer = loader_keep(loader, sizeof *mixer);
    mixer->attention = (struct attention){
        .scale = config->attention_scale,
        .window = window,
        .outputs_only = place->outputs_only,
        .rope_table = has_local_rope ? &builder->local_rope->table : &builder->global_rope->table,
    };
    cache_shape_add_layer(builder->cache, &config->attention, &mixer->attention);

    loader_set_scope(loader, "layers.%zu.self_attn.", place->layer);
    struct linear_part qkv[] = {
        {"q_proj", query_width}, {"k_proj", key_width}, {"v_proj", key_width}};
    mixer->to_heads = loader_linear(loader, qkv, ARRAY_LENGTH(qkv), place->input, config->qkv_bias);
    if (builder->family->normalises_heads) {
        mixer->attention.query_norm = builder_norm(builder, "q_norm.weight", head_size);
        mixer->attention.key_norm = builder_norm(builder, "k_norm.weight", head_size);
    }
    struct linear_inputs mixed = {.count = query_width};
    mixer->from_heads =
        builder_linear(builder, "o_proj", mixed, config->width, config->attention_out_bias);

    const float *frequencies =
        has_local_rope ? builder->local_frequencies : builder->global_frequencies;
    load_key_statistics(builder, place, frequencies, &mixer->attention);

    mixer->qkv = builder_rows(builder, "qkv", query_width + 2 * key_width);
    mixer->mixed = builder_rows(builder, "mixed", query_width);
    return mixer;
}

const struct sublayer_kind sublayer_attention = {load, forward};
