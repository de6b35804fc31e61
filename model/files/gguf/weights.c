#include "model/files/gguf/weights.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/files/gguf/config.h"
#include "model/files/gguf/rope_parameters.h"

static const char stored_layer_prefix[] = "blk.";

static const struct tensor_rule usual_outer_rules[] = {
    {"token_embd", .name = "model.embed_tokens"},
    {"output_norm", .name = "model.norm"},
    {"output", .name = "lm_head"},
    {0},
};

static const struct tensor_rule usual_layer_rules[] = {
    {"attn_norm", .name = "input_layernorm"},
    {"attn_q", "self_attn.q_proj", VIEW_ROTATED},
    {"attn_k", "self_attn.k_proj", VIEW_ROTATED},
    {"attn_v", .name = "self_attn.v_proj"},
    {"attn_qkv", "self_attn.q_proj", VIEW_QUERIES},
    {"attn_qkv", "self_attn.k_proj", VIEW_KEYS},
    {"attn_qkv", "self_attn.v_proj", VIEW_VALUES},
    {"attn_q_norm", .name = "self_attn.q_norm"},
    {"attn_k_norm", .name = "self_attn.k_norm"},
    {"attn_output", .name = "self_attn.o_proj"},

    {"post_attention_norm", .name = "post_attention_layernorm"},
    {"ffn_norm", .name = "post_attention_layernorm"},
    {"post_ffw_norm", .name = "post_feedforward_layernorm"},
    {"ffn_gate", .name = "mlp.gate_proj"},
    {"ffn_up", .name = "mlp.up_proj"},
    {"ffn_down", .name = "mlp.down_proj"},

    {"ffn_gate_inp", .name = "mlp.gate"},
    {"ffn_gate_exps.weight", .name = "mlp.experts.gate_proj"},
    {"ffn_up_exps.weight", .name = "mlp.experts.up_proj"},
    {"ffn_gate_up_exps.weight", .name = "mlp.experts.gate_up_proj"},
    {"ffn_down_exps.weight", .name = "mlp.experts.down_proj"},
    {"ffn_gate_inp_shexp", "mlp.shared_expert_gate", VIEW_ONE_ROW},
    {"ffn_gate_shexp", .name = "mlp.shared_expert.gate_proj"},
    {"ffn_up_shexp", .name = "mlp.shared_expert.up_proj"},
    {"ffn_down_shexp", .name = "mlp.shared_expert.down_proj"},
    {0},
};

/* What is left of the name if the rule is for it: "", ".weight" or ".bias". Otherwise NULL. */
static const char *match(const struct tensor_rule *rule, const char *name)
{
    size_t length = rule->stored != NULL ? strlen(rule->stored) : 0;
    if (length == 0 || strncmp(name, rule->stored, length) != 0) {
        return NULL;
    }

    const char *rest = name + length;
    bool is_match = *rest == '\0' || strcmp(rest, ".weight") == 0 || strcmp(rest, ".bias") == 0;
    return is_match ? rest : NULL;
}

/* The first rule for the name, in lists of which some may be NULL. */
static const struct tensor_rule *find_rule(const struct tensor_rule *const *lists, size_t count,
                                           const char *name)
{
    for (size_t i = 0; i < count; i++) {
        for (const struct tensor_rule *rule = lists[i]; rule != NULL && rule->stored != NULL;
             rule++) {
            if (match(rule, name) != NULL) {
                return rule->name != NULL ? rule : NULL;
            }
        }
    }
    return NULL;
}

/* A stored tensor on its way to transformers' names. */
struct renaming {
    const struct tensor *stored;
    const char *name;   /* within its layer, if it has one */
    const char *prefix; /* of the new names */
    struct view_sizes sizes;
};

static bool apply_rules(const struct renaming *renaming, const struct tensor_rule *rule,
                        struct gguf_weights *out, struct error *error)
{
    if (rule == NULL) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the tensor %s is not supported in this architecture",
                         renaming->stored->name);
    }

    for (const char *rest = NULL; (rest = match(rule, renaming->name)) != NULL; rule++) {
        struct gguf_weight weight;
        if (!gguf_view(renaming->stored, rule->view, &renaming->sizes, &weight.tensor,
                       &weight.order, error)) {
            return false;
        }

        weight.tensor.name = memory_format("%s%s%s", renaming->prefix, rule->name, rest);
        out->items = memory_grow(out->items, &out->capacity, out->count + 1, sizeof weight);
        out->items[out->count++] = weight;
    }
    return true;
}

/* A size of the configuration, which a layer may override. */
static size_t layer_size(const struct translation *translation, size_t layer, const char *name)
{
    char *number = memory_format("%zu", layer);
    const json_t *layers = json_object_get(translation->config, "per_layer_config");
    const json_t *own = json_object_get(json_object_get(layers, number), name);
    free(number);
    return own != NULL ? (size_t)json_integer_value(own) : gguf_config_size(translation, name);
}

static struct view_sizes layer_sizes(const struct gguf_architecture *architecture,
                                     const struct translation *translation, size_t layer)
{
    size_t head_size = layer_size(translation, layer, "head_dim");
    return (struct view_sizes){
        .head_size = head_size,
        .key_width = head_size * layer_size(translation, layer, "num_key_value_heads"),
        .interleaves_pairs = architecture->interleaves_pairs,
        .gate_width = gguf_config_size(translation, "linear_num_value_heads") *
                      gguf_config_size(translation, "linear_value_head_dim"),
        .group_count = gguf_config_size(translation, "linear_num_key_heads"),
    };
}

static bool add_of_layer(const struct gguf_architecture *architecture,
                         const struct translation *translation, size_t layer,
                         struct renaming renaming, struct gguf_weights *out)
{
    bool is_recurrent = gguf_config_layer_is(translation, layer, "linear_attention");
    const struct tensor_rule *lists[] = {is_recurrent ? architecture->recurrent_rules : NULL,
                                         architecture->layer_rules, usual_layer_rules};
    const char *layers =
        architecture->layer_prefix != NULL ? architecture->layer_prefix : "model.layers.";

    char *prefix = memory_format("%s%zu.", layers, layer);
    renaming.prefix = prefix;
    renaming.sizes = layer_sizes(architecture, translation, layer);
    bool ok = apply_rules(&renaming, find_rule(lists, ARRAY_LENGTH(lists), renaming.name), out,
                          translation->error);
    free(prefix);
    return ok;
}

/* The layer in a name such as "blk.3.attn_q.weight", and what follows it. Otherwise SIZE_MAX. */
static size_t parse_layer(const char *name, const char **rest)
{
    size_t length = strlen(stored_layer_prefix);
    if (strncmp(name, stored_layer_prefix, length) != 0 || !isdigit(name[length])) {
        return SIZE_MAX;
    }

    char *end = NULL;
    size_t layer = strtoul(name + length, &end, 10);
    *rest = end + 1;
    return *end == '.' ? layer : SIZE_MAX;
}

bool gguf_weights_translate(const struct gguf_architecture *architecture,
                            const struct translation *translation, struct gguf_weights *out)
{
    const struct tensor_rule *lists[] = {architecture->outer_rules, usual_outer_rules};
    bool ok = true;

    for (size_t i = 0; ok && i < translation->tensors->count; i++) {
        const struct tensor *stored = translation->tensors->items[i];
        struct renaming renaming = {stored, .prefix = ""};
        size_t layer = parse_layer(stored->name, &renaming.name);

        if (layer < translation->layer_count) {
            ok = add_of_layer(architecture, translation, layer, renaming, out);
        } else if (layer >= translation->block_count && !gguf_is_rope_tensor(stored->name)) {
            renaming.name = stored->name;
            ok = apply_rules(&renaming, find_rule(lists, ARRAY_LENGTH(lists), stored->name), out,
                             translation->error);
        }
    }
    return ok;
}

void gguf_weights_free(struct gguf_weights *weights)
{
    for (size_t i = 0; i < weights->count; i++) {
        free(weights->items[i].tensor.name);
        free(weights->items[i].order);
    }
    free(weights->items);
}
