#include "model/files/gguf/config.h"

#include <string.h>

#include "model/files/gguf/rope_parameters.h"

enum {
    MAX_LAYERS = 1 << 10
};

size_t gguf_config_size(const struct translation *translation, const char *name)
{
    return (size_t)json_integer_value(json_object_get(translation->config, name));
}

bool gguf_config_layer_is(const struct translation *translation, size_t layer, const char *type)
{
    const json_t *types = json_object_get(translation->config, "layer_types");
    const char *own = json_string_value(json_array_get(types, layer));
    return own != NULL && strcmp(own, type) == 0;
}

bool gguf_config_window(struct translation *translation)
{
    size_t window = translation_count(translation, "attention.sliding_window", 0);
    translation_set(translation, "sliding_window",
                    window > 0 ? json_integer((json_int_t)window) : json_null());
    return window > 0;
}

static bool is_local(struct translation *translation, size_t layer, size_t usual_period)
{
    static const char key[] = "attention.sliding_window_pattern";
    const json_t *listed = translation_layer_value(translation, key, layer);
    if (json_is_array(translation_value(translation, key))) {
        return json_is_true(listed) || json_integer_value(listed) != 0;
    }

    size_t period = translation_count(translation, key, usual_period);
    return period == 0 || (layer + 1) % period != 0;
}

bool gguf_config_local_layers(struct translation *translation, size_t period)
{
    bool has_window = gguf_config_window(translation);
    json_t *types = json_array();
    for (size_t layer = 0; layer < translation->layer_count; layer++) {
        bool slides = is_local(translation, layer, period) && has_window;
        json_array_append_new(types, json_string(slides ? "sliding_attention" : "full_attention"));
    }
    translation_set(translation, "layer_types", types);
    return has_window;
}

void gguf_config_local_rope(struct translation *translation, double usual_base)
{
    json_t *global = json_object_get(translation->config, "rope_parameters");
    double base = translation_number(translation, "rope.freq_base_swa", usual_base);
    translation_set(translation, "rope_parameters",
                    json_pack("{sO, s{sf}}", "full_attention", global, "sliding_attention",
                              "rope_theta", base));
}

/* Older files lack these keys. */
static void read_expert_width(struct translation *translation, const char *key,
                              const char *down_name, const char *name)
{
    const struct tensor *down = translation_any_tensor(translation, down_name);
    size_t width =
        translation_count(translation, key, down != NULL ? down->shape[down->rank - 1] : 0);
    if (width > 0) {
        translation_set_size(translation, name, width);
    }
}

void gguf_config_experts(struct translation *translation)
{
    translation_set_size(translation, "num_experts", translation_size(translation, "expert_count"));
    translation_set_size(translation, "num_experts_per_tok",
                         translation_size(translation, "expert_used_count"));
    read_expert_width(translation, "expert_feed_forward_length", "ffn_down_exps.weight",
                      "moe_intermediate_size");
    read_expert_width(translation, "expert_shared_feed_forward_length", "ffn_down_shexp.weight",
                      "shared_expert_intermediate_size");
}

void gguf_config_qwen_experts(struct translation *translation, bool renormalises)
{
    gguf_config_experts(translation);
    renormalises = translation_flag(translation, "expert_weights_norm", renormalises);
    translation_set(translation, "norm_topk_prob", json_boolean(renormalises));

    json_t *dense_layers = json_array();
    for (size_t layer = 0; layer < translation->layer_count; layer++) {
        if (translation_layer_tensor(translation, layer, "ffn_down.weight") != NULL) {
            json_array_append_new(dense_layers, json_integer((json_int_t)layer));
        }
    }
    translation_set(translation, "mlp_only_layers", dense_layers);
}

static void read_layer_count(struct translation *translation)
{
    size_t count = translation_size(translation, "block_count");
    size_t predicting = translation_count(translation, "nextn_predict_layers", 0);
    if (count > MAX_LAYERS) {
        translation_fail(translation, "block_count", "must be at most %d", MAX_LAYERS);
    }
    if (predicting >= count) {
        translation_fail(translation, "nextn_predict_layers", "leaves no other layers");
    }

    translation->block_count = count;
    translation->layer_count = translation->failed ? 1 : count - predicting;
    translation_set_size(translation, "num_hidden_layers", translation->layer_count);
}

/* That of the first layer that has any. The tensors of the other layers must bear it out, unless
 * the architecture lets them differ. */
static size_t read_first_count(struct translation *translation, const char *key, size_t fallback)
{
    size_t count = 0;
    for (size_t layer = 0; count == 0 && layer < translation->layer_count; layer++) {
        count = translation_layer_count(translation, key, layer, 0);
    }
    return count > 0 ? count : fallback;
}

static void read_sizes(struct translation *translation)
{
    size_t width = translation_size(translation, "embedding_length");
    size_t heads = translation_size(translation, "attention.head_count");
    size_t head_size = translation_count(translation, "attention.key_length", width / heads);
    translation_expect(translation, "attention.value_length", (double)head_size);

    translation_set_size(translation, "hidden_size", width);
    translation_set_size(translation, "num_attention_heads", heads);
    translation_set_size(translation, "head_dim", head_size);
    translation_set_size(translation, "num_key_value_heads",
                         read_first_count(translation, "attention.head_count_kv", heads));
    translation_set_size(translation, "intermediate_size",
                         read_first_count(translation, "feed_forward_length", 1));
    translation_set_size(translation, "max_position_embeddings",
                         translation_size(translation, "context_length"));
}

/* A file may also have the key of the kind of norm that the model does not use. */
static void read_epsilon(struct translation *translation)
{
    static const char rms_key[] = "attention.layer_norm_rms_epsilon";
    static const char layer_key[] = "attention.layer_norm_epsilon";
    bool has_layer_norms = tensor_set_find(translation->tensors, "output_norm.bias") != NULL;
    const char *key = has_layer_norms ? layer_key : rms_key;
    if (translation_value(translation, key) == NULL) {
        translation_fail(translation, key, "is missing");
    }

    translation_value(translation, has_layer_norms ? rms_key : layer_key);
    translation_set(translation, has_layer_norms ? "layer_norm_eps" : "rms_norm_eps",
                    json_real(translation_number(translation, key, 0)));
}

/* What GGUF says only by having a tensor. */
static void read_tensors(struct translation *translation)
{
    const struct tensor *table = tensor_set_find(translation->tensors, "token_embd.weight");
    translation_set_size(translation, "vocab_size", table->shape[0]);
    translation_value(translation, "vocab_size");

    bool has_head = tensor_set_find(translation->tensors, "output.weight") != NULL;
    bool has_bias = translation_any_tensor(translation, "attn_q.bias") != NULL ||
                    translation_any_tensor(translation, "attn_qkv.bias") != NULL;
    translation_set(translation, "tie_word_embeddings", json_boolean(!has_head));
    translation_set(translation, "attention_bias", json_boolean(has_bias));
    translation_set(translation, "mlp_bias",
                    json_boolean(translation_any_tensor(translation, "ffn_up.bias") != NULL));
}

void gguf_config_translate(const struct gguf_architecture *architecture,
                           struct translation *translation)
{
    translation_set(translation, "model_type", json_string(architecture->model_type));
    read_layer_count(translation);
    read_sizes(translation);
    read_epsilon(translation);
    read_tensors(translation);
    translation_set(translation, "rope_parameters",
                    gguf_rope_parameters(translation, gguf_config_size(translation, "head_dim")));

    if (architecture->configure != NULL) {
        architecture->configure(translation);
    }
    translation_refuse_unread(translation);
}
