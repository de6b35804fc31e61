/* The configuration that GGUF's architectures have in common. */
#pragma once

#include "model/files/gguf/architecture.h"

/* Fills in the translation's counts and `config`, or fails it. It has token_embd.weight. */
void gguf_config_translate(const struct gguf_architecture *architecture,
                           struct translation *translation);

/* The rest is for `configure`. */

/* A size that the configuration already has; 0 if it has none. */
size_t gguf_config_size(const struct translation *translation, const char *name);

/* Whether "layer_types" gives a layer this type. */
bool gguf_config_layer_is(const struct translation *translation, size_t layer, const char *type);

/* Sets the window, which is null without one, and returns whether there is one. */
bool gguf_config_window(struct translation *translation);

/* The same, with "layer_types". By default, every `period`th layer is global. */
bool gguf_config_local_layers(struct translation *translation, size_t period);

/* Keeps the RoPE for the global layers, and gives local ones a plain one. */
void gguf_config_local_rope(struct translation *translation, double usual_base);

/* How many experts there are, how many a token uses, and their widths. */
void gguf_config_experts(struct translation *translation);

/* The same, with the layers that have none. `renormalises` applies unless the file says. */
void gguf_config_qwen_experts(struct translation *translation, bool renormalises);
