/* Qwen2, whose queries, keys and values always have biases, and Qwen3, which normalises its heads
 * instead. In both, the later layers may have a sliding window. */
#include <math.h>

#include "model/architecture/transformer.h"

static void read_window(struct loader *loader, struct transformer_config *config)
{
    if (loader_flag(loader, "use_sliding_window", false)) {
        double first = loader_number(loader, "max_window_layers", 28);
        config->first_local_layer =
            (size_t)fmin(fmax(first, 0), (double)config->attention.layer_count);
        config->window = family_read_window(loader);
    }
}

static void configure_qwen2(struct loader *loader, struct transformer_config *config)
{
    config->qkv_bias = true;
    read_window(loader, config);
}

static void configure_qwen3(struct loader *loader, struct transformer_config *config)
{
    family_read_attention_bias(loader, config);
    read_window(loader, config);
}

const struct family family_qwen2 = {
    .architecture = {"qwen2", transformer_load, transformer_forward},
    .context_length = 32768,
    .kv_head_count = 32,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .lists_layer_types = true,
    .configure = configure_qwen2,
};

const struct family family_qwen3 = {
    .architecture = {"qwen3", transformer_load, transformer_forward},
    .context_length = 32768,
    .kv_head_count = 32,
    .head_size = 128,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .normalises_heads = true,
    .lists_layer_types = true,
    .configure = configure_qwen3,
};
