#include "model/architecture/expert_config.h"

#include "base/memory.h"
#include "model/architecture/unread_keys.h"

enum {
    MAX_SIZE = 1 << 24
};

const struct expert_names expert_names_usual[] = {
    {EXPERTS_SINGLE, "mlp.", "gate", "gate_proj", "up_proj", "down_proj"},
    {EXPERTS_STACKED, "mlp.", "gate", "experts.gate_up_proj", NULL, "experts.down_proj"},
    {0},
};

struct expert_config expert_config_usual(size_t count, size_t chosen_count, size_t inner_width)
{
    return (struct expert_config){
        .count = count,
        .inner_width = inner_width,
        .names = expert_names_usual,
        .router = {ROUTER_SOFTMAX, chosen_count, .renormalises = true, .scale = 1},
    };
}

void expert_config_read_counts(struct loader *loader, struct expert_config *config)
{
    /* transformers takes these for one another, and the weights must bear the count out. */
    const char *const spellings[] = {"num_local_experts", "num_experts", "n_routed_experts"};
    for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++) {
        config->count = loader_size(loader, spellings[i], config->count, MAX_EXPERTS);
    }

    size_t *chosen = &config->router.chosen_count;
    *chosen = loader_size(loader, "num_experts_per_tok", *chosen, MAX_EXPERTS);
    if (*chosen > config->count) {
        loader_fail(loader,
                    "config.json: \"num_experts_per_tok\" (%zu) is more than the %zu experts",
                    *chosen, config->count);
    }
}

static void read_common_keys(struct loader *loader, struct expert_config *config)
{
    expert_config_read_counts(loader, config);
    config->inner_width =
        loader_size(loader, "moe_intermediate_size", config->inner_width, MAX_SIZE);
    config->router.renormalises =
        loader_flag(loader, "norm_topk_prob", config->router.renormalises);
}

static const json_t *read_dense_layers(struct loader *loader)
{
    const json_t *layers = json_object_get(loader->section, "mlp_only_layers");
    bool is_sound = layers == NULL || json_is_null(layers) || json_is_array(layers);
    for (size_t i = 0; i < json_array_size(layers); i++) {
        is_sound = is_sound && json_is_integer(json_array_get(layers, i));
    }

    if (!is_sound) {
        loader_fail(loader, "config.json: \"mlp_only_layers\" must be a list of layer numbers");
    }
    return layers;
}

void expert_config_read_qwen(struct loader *loader, struct expert_config *config)
{
    read_common_keys(loader, config);
    config->layer_step = loader_size(loader, "decoder_sparse_step", 1, MAX_SIZE);
    config->dense_layers = read_dense_layers(loader);

    if (config->shared_width > 0) {
        config->shared_width =
            loader_size(loader, "shared_expert_intermediate_size", config->shared_width, MAX_SIZE);
        config->shared_module = "shared_expert";
        config->shared_gate = "shared_expert_gate";
    }
}

static void read_groups(struct loader *loader, size_t expert_count, struct router *router)
{
    router->group_count = loader_size(loader, "n_group", 1, MAX_EXPERTS);
    router->chosen_group_count = loader_size(loader, "topk_group", 1, router->group_count);

    size_t group_size = expert_count / router->group_count;
    if (group_size < 2 || expert_count % router->group_count != 0) {
        loader_fail(loader,
                    "config.json: \"n_group\" (%zu) must divide the %zu experts into equal groups "
                    "of two or more",
                    router->group_count, expert_count);
    } else if (router->chosen_group_count * group_size < router->chosen_count) {
        loader_fail(loader,
                    "config.json: \"topk_group\" (%zu) leaves fewer experts than "
                    "\"num_experts_per_tok\" (%zu)",
                    router->chosen_group_count, router->chosen_count);
    }
}

void expert_config_read_deepseek(struct loader *loader, struct expert_config *config)
{
    read_common_keys(loader, config);
    read_groups(loader, config->count, &config->router);
    unread_keys_expect(loader, "topk_method", "noaux_tc");
    unread_keys_expect(loader, "scoring_func", "sigmoid");
    config->router.scoring = ROUTER_SIGMOID;
    config->router.scale = (float)loader_number(loader, "routed_scaling_factor", 1);
    config->choice_bias = "gate.e_score_correction_bias";

    config->first_layer = loader_count(loader, "first_k_dense_replace", 1, MAX_SIZE);
    size_t shared_count =
        loader_size(loader, "n_shared_experts", 1, MAX_SIZE / config->inner_width);
    config->shared_width = shared_count * config->inner_width;
    config->shared_module = "shared_experts";
}

bool expert_config_has_layer(const struct expert_config *config, size_t layer)
{
    for (size_t i = 0; i < json_array_size(config->dense_layers); i++) {
        if (json_integer_value(json_array_get(config->dense_layers, i)) == (json_int_t)layer) {
            return false;
        }
    }

    bool is_in_step = config->layer_step == 0 || (layer + 1) % config->layer_step == 0;
    return config->count > 0 && layer >= config->first_layer && is_in_step;
}
