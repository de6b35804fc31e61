/* PEFT's adapter_config.json, for LoRA. Once read it is immutable. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define ADAPTER_CONFIG_FILE "adapter_config.json"

enum {
    ADAPTER_MAX_RANK = 512,
    ADAPTER_MAX_PATTERNS = 2048, /* in each of rank_pattern and alpha_pattern */
};

struct adapter_config;

/* Refuses, by its name, any key that asks for more than plain LoRA. */
struct adapter_config *adapter_config_read(json_t *object, struct error *error);

/* Accepts NULL. */
void adapter_config_free(struct adapter_config *config);

struct adapter_scaling {
    size_t rank;
    float scale; /* alpha / rank, or with rsLoRA alpha / √rank */
};

/* For a module by its whole name, such as "model.layers.0.mlp.up_proj". */
bool adapter_config_scaling(const struct adapter_config *config, const char *module,
                            struct adapter_scaling *out, struct error *error);

/* Whether the adapter has its own copy of the module, to which nothing else is tied. */
bool adapter_config_unties(const struct adapter_config *config, const char *module);

/* Whether "target_parameters" has this one, such as "model.layers.0.mlp.experts.down_proj". Its
 * name then stands in for a module's in the patterns. */
bool adapter_config_targets(const struct adapter_config *config, const char *parameter);

/* The model that it was trained on, with any @revision, to free(); NULL if it names none. */
char *adapter_config_base(const struct adapter_config *config);
