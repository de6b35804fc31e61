/* Mistral, in which every layer may have a sliding window. Ministral lists those that do, and
 * Ministral 3 scales its queries up as the position grows. */
#include "model/architecture/transformer.h"

static const char ministral3_rope[] =
    "{\"rope_type\": \"yarn\", \"rope_theta\": 1e6, \"factor\": 16, \"mscale\": 1,"
    " \"mscale_all_dim\": 1, \"original_max_position_embeddings\": 16384,"
    " \"llama_4_scaling_beta\": 0.1}";

static void configure_ministral(struct loader *loader, struct transformer_config *config)
{
    config->window = family_read_window(loader);
}

/* transformers takes a Mistral with "layer_types" for a Ministral, unless it is wrapped. */
static void configure_mistral(struct loader *loader, struct transformer_config *config)
{
    config->window = family_read_window(loader);
    config->lists_layer_types = !loader_is_wrapped(loader);
}

static void configure_ministral3(struct loader *loader, struct transformer_config *config)
{
    config->window = family_read_optional_window(loader);
}

const struct family family_mistral = {
    .architecture = {"mistral", transformer_load, transformer_forward},
    .context_length = 131072,
    .kv_head_count = 8,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure_mistral,
};

const struct family family_ministral = {
    .architecture = {"ministral", transformer_load, transformer_forward},
    .context_length = 131072,
    .kv_head_count = 8,
    .rope_base = 10000,
    .activation_key = "hidden_act",
    .activation = "silu",
    .lists_layer_types = true,
    .configure = configure_ministral,
};

const struct family family_ministral3 = {
    .architecture = {"ministral3", transformer_load, transformer_forward},
    .context_length = 262144,
    .kv_head_count = 8,
    .head_size = 128,
    .norm_epsilon = 1e-5,
    .rope_base = 10000,
    .rope_parameters = ministral3_rope,
    .grows_queries = true,
    .activation_key = "hidden_act",
    .activation = "silu",
    .configure = configure_ministral3,
};
