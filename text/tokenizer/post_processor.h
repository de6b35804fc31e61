/* A post-processor's effect on the ids of one text is to put fixed tokens around them, so it runs
 * once, on loading. A new kind is one function and one row in post_processor.c. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/tokens.h"

/* The special tokens that the model expects around a prompt, such as BOS. GPT-2 has none. */
struct token_frame {
    struct token_list before;
    struct token_list after;
};

/* Wraps `frame` in the tokens that `config` adds, each of which must be below `id_count`. */
bool post_processor_apply(const json_t *config, size_t id_count, struct token_frame *frame,
                          struct error *error);
