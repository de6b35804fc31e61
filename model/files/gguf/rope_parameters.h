/* RoPE, from GGUF's keys and its tensors of factors. */
#pragma once

#include "model/files/gguf/translation.h"

/* A new object for "rope_parameters". */
json_t *gguf_rope_parameters(struct translation *translation, size_t head_size);

/* Whether this is one of those tensors. */
bool gguf_is_rope_tensor(const char *name);
