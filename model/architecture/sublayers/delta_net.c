/* Gated DeltaNet (Yang, Kautz and Hatamizadeh, 2024): a short convolution of the queries, keys and
 * values, and then the delta rule. */
#include <stdlib.h>
#include <string.h>

#include "base/exact.h"
#include "base/memory.h"
#include "model/architecture/adapted.h"
#include "model/architecture/recurrent_mixer.h"
#include "model/architecture/sublayers/sublayer.h"

enum {
    MAX_HEADS = 1 << 10,
    MAX_HEAD_SIZE = 1 << 10,
};

struct delta_net {
    struct linear to_heads; /* width → q, k, v, z, b and a */
    struct convolution convolution;
    struct delta_rule rule;
    struct mixer_output output; /* value heads × value size → width */

    struct activations *projected;
};

static void forward(const void *self, struct backend *backend, const struct activations *in,
                    enum epilogue epilogue, struct activations *out)
{
    const struct delta_net *mixer = self;
    const struct backend_operations *op = backend->operations;

    op->linear(backend, &mixer->to_heads, EPILOGUE_STORE, in, mixer->projected);
    op->convolve(backend, &mixer->convolution, mixer->projected, mixer->projected);
    op->delta_rule(backend, &mixer->rule, mixer->projected, mixer->output.mixed);
    recurrent_mixer_project(&mixer->output, backend, epilogue, out);
}

static struct delta_rule read_heads(struct loader *loader)
{
    struct delta_rule rule = {0};
    rule.key_heads = loader_size(loader, "linear_num_key_heads", 16, MAX_HEADS);
    rule.value_heads = loader_size(loader, "linear_num_value_heads", 32, MAX_HEADS);
    rule.key_size = loader_size(loader, "linear_key_head_dim", 128, MAX_HEAD_SIZE);
    rule.value_size = loader_size(loader, "linear_value_head_dim", 128, MAX_HEAD_SIZE);
    rule.tiles_heads = loader->checkpoint->conventions.tiles_value_heads;

    if (rule.value_heads % rule.key_heads != 0) {
        loader_fail(loader,
                    "config.json: \"linear_num_key_heads\" (%zu) does not divide "
                    "\"linear_num_value_heads\" (%zu)",
                    rule.key_heads, rule.value_heads);
    }
    return rule;
}

static void require_silu(struct loader *loader, const char *key)
{
    const char *name = loader_text(loader, key, "silu");
    if (strcmp(name, "silu") != 0 && strcmp(name, "swish") != 0) {
        loader_fail(loader, "config.json: \"%s\" must be \"silu\" with gated DeltaNet", key);
    }
}

/* They are stored as logarithms, or in GGUF negated. */
static const float *load_decay_rates(struct loader *loader, size_t count)
{
    bool is_negated = loader_tensor(loader, "A") != NULL;
    const struct tensor *stored =
        loader_checked_tensor(loader, is_negated ? "A" : "A_log", &count, 1);
    float *rates = memory_allocate(count, sizeof *rates);
    if (loader_is_loading(loader)) {
        loader->failed = !tensor_read_floats(stored, 0, count, rates, loader->error);
    }
    for (size_t i = 0; i < count; i++) {
        rates[i] = is_negated ? -rates[i] : (float)exact_exp(rates[i]);
    }

    const float *vector = loader_constants(loader, rates, count);
    free(rates);
    return vector;
}

/* Fills in the modules, or the shares of them, that give a row. Returns how many there are. */
typedef size_t part_finder(const struct delta_rule *rule, struct linear_part *parts);

/* For a module that has `size` values for each value head. */
static struct tiled_heads find_tiling(const struct delta_rule *rule, size_t size)
{
    return (struct tiled_heads){rule->tiles_heads ? rule->key_heads : 0, rule->value_heads,
                                .size = size};
}

static size_t find_separate_parts(const struct delta_rule *rule, struct linear_part *parts)
{
    size_t key_width = rule->key_heads * rule->key_size;
    size_t value_width = rule->value_heads * rule->value_size;

    struct tiled_heads values = find_tiling(rule, rule->value_size);
    struct tiled_heads numbers = find_tiling(rule, 1);

    parts[0] = (struct linear_part){"in_proj_qkv", 2 * key_width + value_width, .tiled = values};
    parts[1] = (struct linear_part){"in_proj_z", value_width, .tiled = values};
    parts[2] = (struct linear_part){"in_proj_b", rule->value_heads, .tiled = numbers};
    parts[3] = (struct linear_part){"in_proj_a", rule->value_heads, .tiled = numbers};
    return 4;
}

/* The module gives a run of outputs for each part in turn, and that for each key head in turn. */
static void split_module(const char *module, size_t key_heads, const size_t *runs, size_t count,
                         struct linear_part *parts)
{
    size_t period = 0;
    for (size_t i = 0; i < count; i++) {
        parts[i] =
            (struct linear_part){module, key_heads * runs[i], .fused = {period, .run = runs[i]}};
        period += runs[i];
    }
    for (size_t i = 0; i < count; i++) {
        parts[i].fused.period = period;
    }
}

static size_t find_fused_parts(const struct delta_rule *rule, struct linear_part *parts)
{
    size_t heads = rule->value_heads / rule->key_heads;
    size_t qkvz[] = {rule->key_size, rule->key_size, heads * rule->value_size,
                     heads * rule->value_size};
    size_t ba[] = {heads, heads};

    split_module("in_proj_qkvz", rule->key_heads, qkvz, ARRAY_LENGTH(qkvz), parts);
    split_module("in_proj_ba", rule->key_heads, ba, ARRAY_LENGTH(ba), parts + ARRAY_LENGTH(qkvz));
    return ARRAY_LENGTH(qkvz) + ARRAY_LENGTH(ba);
}

static void *load(struct builder *builder, const struct sublayer_place *place,
                  part_finder *find_parts, part_finder *find_adapters_parts)
{
    struct loader *loader = builder->loader;
    struct delta_net *mixer = loader_keep(loader, sizeof *mixer);
    struct delta_rule *rule = &mixer->rule;
    *rule = read_heads(loader);
    require_silu(loader, "hidden_act");
    require_silu(loader, "output_gate_type");

    size_t value_width = rule->value_heads * rule->value_size;
    size_t channels = 2 * rule->key_heads * rule->key_size + value_width;
    loader_set_scope(loader, "layers.%zu.linear_attn.", place->layer);
    mixer->convolution =
        recurrent_mixer_convolution(builder, "linear_conv_kernel_dim", 4, "conv1d", channels);

    struct linear_part parts[MATRIX_MAX_PARTS];
    size_t part_count = find_parts(rule, parts);
    mixer->to_heads = loader_linear(loader, parts, part_count, place->input, false);
    part_count = find_adapters_parts(rule, parts);
    mixer->to_heads.adaptations = adapted_parts(loader, parts, part_count, place->input.count);
    mixer->projected = builder_rows(builder, "projected", linear_parts_outputs(parts, part_count));

    /* Unlike the family's other gains, these have no offset. */
    rule->norm.gain = loader_vector(loader, "norm.weight", rule->value_size);
    rule->norm.epsilon = builder->config.norm_epsilon;
    rule->decay_rates = load_decay_rates(loader, rule->value_heads);
    rule->step_biases = loader_vector(loader, "dt_bias", rule->value_heads);
    rule->state_offset =
        cache_shape_add_state(builder->cache, rule->value_heads * delta_rule_head_floats(rule));

    struct tiled_heads tiled = find_tiling(rule, rule->value_size);
    tiled.are_inputs = true;
    mixer->output = recurrent_mixer_output(builder, value_width, tiled, false, place->outputs_only);
    return mixer;
}

static void *load_separate(struct builder *builder, const struct sublayer_place *place)
{
    return load(builder, place, find_separate_parts, find_separate_parts);
}

/* GGUF has these projections apart, but adapters never do. */
static void *load_fused(struct builder *builder, const struct sublayer_place *place)
{
    loader_set_scope(builder->loader, "layers.%zu.linear_attn.", place->layer);
    bool is_apart = loader_tensor(builder->loader, "in_proj_qkv.weight") != NULL;
    return load(builder, place, is_apart ? find_separate_parts : find_fused_parts,
                find_fused_parts);
}

const struct sublayer_kind sublayer_delta_net = {load_separate, forward};
const struct sublayer_kind sublayer_fused_delta_net = {load_fused, forward};
