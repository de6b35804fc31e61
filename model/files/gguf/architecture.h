/* How one of llama.cpp's architectures maps to one of transformers'. Each is written against what
 * convert_hf_to_gguf.py stores, and what llama.cpp assumes where the file says nothing. */
#pragma once

#include "model/files/gguf/translation.h"
#include "model/files/gguf/views.h"

/* A module, as in "attn_q", whose tensors keep their last word; or one tensor's whole name. Rules
 * for the same stored name make several tensors of it. A list ends with a zeroed rule. */
struct tensor_rule {
    const char *stored;
    const char *name; /* NULL: the architecture cannot have it */
    enum tensor_view view;
};

struct gguf_architecture {
    const char *name; /* general.architecture */
    const char *model_type;

    /* Optional: reads the keys that not all have. It may choose another model type. */
    void (*configure)(struct translation *translation);

    /* Optional: where its tensors' names depart from Llama's. */
    const char *layer_prefix;
    const struct tensor_rule *outer_rules;
    const struct tensor_rule *layer_rules;
    const struct tensor_rule *recurrent_rules; /* in layers of linear attention, before those */

    bool interleaves_pairs; /* the rows of query and key heads, that RoPE turns together */
    bool tiles_value_heads; /* see weight_conventions */
};
