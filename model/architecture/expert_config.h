/* What config.json and a family say of a model's experts. A family that has them fills in
 * transformers' defaults, and then calls a reader. Their layers then use `sublayer_experts`. */
#pragma once

#include "model/architecture/loader.h"

enum expert_layout {
    /* A module for each expert, "experts.N.", in which the names are linear maps. */
    EXPERTS_SINGLE,
    /* `gate` is [experts, 2 × inner, width], with each one's gates before its ups, and `down` is
     * [experts, width, inner]. In GGUF, here and below, gates and ups may be stacked apart. */
    EXPERTS_STACKED,
    /* `gate` is [experts, width, 2 × inner], with gates and ups in turn, and `down` is
     * [experts, inner, width]. Each has a "_bias", and the router has a bias too. */
    EXPERTS_INTERLEAVED,
};

/* One way to store a layer's experts. */
struct expert_names {
    enum expert_layout layout;
    const char *scope;  /* within the layer; the other names are within this */
    const char *router; /* a module */
    const char *gate;
    const char *up; /* only for single experts */
    const char *down;
};

/* Each list has the names as published, then those that transformers uses in memory, and then an
 * entry without a scope. This one is Qwen's and DeepSeek's. */
extern const struct expert_names expert_names_usual[];

struct expert_config {
    size_t count; /* in a layer; 0 in a model without experts */
    size_t inner_width;
    const struct expert_names *names; /* a list */
    struct clamped_swiglu clamp;

    struct router router;    /* without its bias */
    const char *choice_bias; /* the name of that, or NULL */

    /* An expert that every row uses, if it has a width. With a gate, which is a module of one
     * output, its weight is the sigmoid of that. */
    size_t shared_width;
    const char *shared_module;
    const char *shared_gate;

    /* Experts are in every `layer_step`th layer, or in all if that is 0, but for the dense ones. */
    size_t layer_step;
    size_t first_layer;
    const json_t *dense_layers; /* an array of their numbers, or NULL */
};

/* Experts with the usual names, of which a softmax chooses some and is then renormalised. */
struct expert_config expert_config_usual(size_t count, size_t chosen_count, size_t inner_width);

/* How many experts there are, and how many a row chooses. */
void expert_config_read_counts(struct loader *loader, struct expert_config *config);

/* The counts and the other keys of Qwen. It has a shared expert if the default width is above 0. */
void expert_config_read_qwen(struct loader *loader, struct expert_config *config);

/* The counts and the other keys of DeepSeek-V3, whose router is a sigmoid. */
void expert_config_read_deepseek(struct loader *loader, struct expert_config *config);

bool expert_config_has_layer(const struct expert_config *config, size_t layer);
