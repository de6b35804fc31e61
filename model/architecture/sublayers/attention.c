/* Self-attention with grouped queries and rotary positions. */
#include <stdlib.h>

#include "base/memory.h"
#include "model/architecture/adapted.h"
#include "model/architecture/adapter_modules.h"
#include "model/architecture/key_statistics.h"
#include "model/architecture/sublayers/sublayer.h"

struct self_attention {
    struct linear to_heads; /* width → (heads + 2 × kv heads) × head size, and any gates */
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

/* The modules, or the shares of one module, that give a layer's heads. */
enum {
    QUERIES,
    KEYS,
    VALUES,
    GATES, /* if there are any */
    PART_COUNT,
};

/* Returns how many there are. */
static size_t find_parts(const struct transformer_config *config,
                         const struct attention_design *design, struct linear_part *parts)
{
    size_t head_size = design->heads.head_size;
    size_t query_width = design->heads.head_count * head_size;
    size_t key_width = design->heads.kv_head_count * head_size;
    parts[QUERIES] = (struct linear_part){"q_proj", .outputs = query_width};
    parts[KEYS] = (struct linear_part){"k_proj", .outputs = key_width};
    parts[VALUES] = parts[KEYS];
    parts[VALUES].module = design->keys_are_values ? "k_proj" : "v_proj";

    size_t period = config->fuses_by_head ? 3 * head_size : query_width + 2 * key_width;
    size_t first = 0;
    for (size_t i = 0; config->names.fused_qkv != NULL && i <= VALUES; i++) {
        size_t run = config->fuses_by_head ? head_size : parts[i].outputs;
        parts[i].module = config->names.fused_qkv;
        parts[i].fused = (struct row_selector){first, run, period};
        first += run;
    }
    if (!config->gates_attention) {
        return VALUES + 1;
    }

    parts[QUERIES].fused = (struct row_selector){0, head_size, 2 * head_size};
    parts[GATES] = parts[QUERIES];
    parts[GATES].fused.first = head_size;
    return GATES + 1;
}

/* An RMS norm without a gain. */
static struct norm make_bare_norm(const struct builder *builder, size_t size)
{
    float *ones = memory_allocate(size, sizeof *ones);
    for (size_t i = 0; i < size; i++) {
        ones[i] = 1;
    }

    const float *gain = loader_constants(builder->loader, ones, size);
    free(ones);
    return (struct norm){gain, .epsilon = builder->config.norm_epsilon};
}

static void load_head_norms(const struct builder *builder, const struct linear_part *parts,
                            size_t head_size, struct attention *attention)
{
    const struct module_names *names = &builder->config.names;
    bool is_wide = builder->family->has_wide_norms;
    if (is_wide) {
        loader_require(builder->loader, FEATURE_WIDE_HEAD_NORMS);
    }

    attention->has_wide_norms = is_wide;
    attention->query_norm =
        builder_norm(builder, names->query_norm, is_wide ? parts[QUERIES].outputs : head_size);
    if (attention->borrows_keys) {
        return;
    }

    attention->key_norm =
        builder_norm(builder, names->key_norm, is_wide ? parts[KEYS].outputs : head_size);
    if (builder->family->normalises_values) {
        loader_require(builder->loader, FEATURE_VALUE_NORM);
        attention->value_norm = make_bare_norm(builder, head_size);
    }
}

static struct head_tensors find_head_tensors(const struct builder *builder,
                                             const struct linear_part *part, const char *norm_name)
{
    struct loader *loader = builder->loader;
    return (struct head_tensors){
        .weights = loader_part_tensor(loader, part, "weight"),
        .bias = builder->config.qkv_bias ? loader_part_tensor(loader, part, "bias") : NULL,
        .gain = builder->config.normalises_heads ? loader_tensor(loader, norm_name) : NULL,
    };
}

/* It leaves the scope of the attention for that of the layer. */
static void load_key_statistics(const struct builder *builder, const struct sublayer_place *place,
                                const struct linear_part *parts, struct key_sources sources,
                                struct attention *attention)
{
    struct loader *loader = builder->loader;
    sources.gain_offset = builder->config.gain_offset;
    sources.layout = MATRIX_BY_OUTPUT;
    sources.queries = find_head_tensors(builder, &parts[QUERIES], builder->config.names.query_norm);
    sources.keys = find_head_tensors(builder, &parts[KEYS], builder->config.names.key_norm);

    loader_set_scope(loader, "layers.%zu.", place->layer);
    sources.input_gain = place->norm_name != NULL ? loader_tensor(loader, place->norm_name) : NULL;
    key_statistics_load(loader, &sources, attention);
}

static void borrow_keys(struct loader *loader, size_t layer, const struct attention *lender,
                        struct attention *attention)
{
    loader_require(loader, FEATURE_BORROWED_KEYS);
    attention->borrows_keys = true;
    attention->outputs_only = true;
    if (lender == NULL) {
        loader_fail(loader,
                    "config.json: by \"num_kv_shared_layers\", layer %zu has no earlier layer of "
                    "its type to take keys from",
                    layer);
        return;
    }

    attention->group = lender->group;
    attention->layer = lender->layer;
    attention->key_centres = lender->key_centres;
    attention->key_spreads = lender->key_spreads;

    static const char *const unused[] = {"k_proj.weight", "k_proj.bias", "k_norm.weight",
                                         "v_proj.weight", "v_proj.bias"};
    for (size_t i = 0; i < ARRAY_LENGTH(unused); i++) {
        loader_allow_unread(loader, unused[i]);
    }
    adapter_modules_allow_unread(loader, "k_proj");
    adapter_modules_allow_unread(loader, "v_proj");
}

/* Gives the layer a place of its own in the cache, or that of an earlier one. */
static void place_in_cache(struct builder *builder, size_t layer,
                           const struct attention_design *design, struct attention *attention)
{
    const struct attention **last =
        design->window > 0 ? &builder->last_local_attention : &builder->last_global_attention;
    if (layer < builder->config.storing_layer_count) {
        cache_shape_add_layer(builder->cache, &design->heads, attention);
        *last = attention;
    } else {
        borrow_keys(builder->loader, layer, *last, attention);
    }
}

static void *load(struct builder *builder, const struct sublayer_place *place)
{
    const struct transformer_config *config = &builder->config;
    struct loader *loader = builder->loader;
    struct attention_design design =
        family_design_attention(builder->family, config, loader, place->layer);
    size_t head_size = design.heads.head_size;
    const struct rope *rope =
        design.has_rope ? builder_rope(builder, design.window > 0, head_size) : NULL;

    struct self_attention *mixer = loader_keep(loader, sizeof *mixer);
    struct attention *attention = &mixer->attention;
    attention->scale = config->attention_scale;
    attention->window = design.window;
    attention->outputs_only = place->outputs_only;
    if (rope != NULL) {
        attention->rope_table = &rope->table;
        attention->query_growth = rope->query_growth;
    }
    loader_set_scope(loader, "layers.%zu.%s.", place->layer, config->names.attention);
    place_in_cache(builder, place->layer, &design, attention);

    struct linear_part parts[PART_COUNT];
    size_t part_count = find_parts(config, &design, parts);
    part_count = attention->borrows_keys ? QUERIES + 1 : part_count;
    mixer->to_heads = adapted_linear(loader, parts, part_count, place->input, config->qkv_bias);
    if (builder->config.normalises_heads) {
        load_head_norms(builder, parts, head_size, attention);
    }
    if (builder->family->has_sinks) {
        loader_require(loader, FEATURE_SINKS);
        attention->sinks = loader_vector(loader, "sinks", design.heads.head_count);
    }
    if (config->gates_attention) {
        loader_require(loader, FEATURE_ATTENTION_GATE);
        attention->has_gate = true;
    }
    struct linear_inputs mixed = {.count = parts[QUERIES].outputs};
    mixer->from_heads = builder_linear(builder, config->names.attention_out, mixed, config->width,
                                       config->attention_out_bias);

    if (!attention->borrows_keys) {
        struct key_sources sources = {.shape = &design.heads, .rope = rope};
        load_key_statistics(builder, place, parts, sources, attention);
    }

    mixer->qkv = builder_rows(builder, "qkv", linear_parts_outputs(parts, part_count));
    mixer->mixed = builder_rows(builder, "mixed", mixed.count);
    return mixer;
}

const struct sublayer_kind sublayer_attention = {load, forward};
