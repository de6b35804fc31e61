/* Where a tokenizer and a chat template come from: a model's files, or an adapter's in place of
 * those that it has too. */
#pragma once

#include "model/files/adapter.h"
#include "model/files/checkpoint.h"
#include "text/tokenizer/tokenizer_config.h"

/* The checkpoints borrow all that they point to, and are never closed. */
struct text_source {
    struct tokenizer_config config;
    struct checkpoint of_tokenizer;
    struct checkpoint of_template;
    bool has_adapters_template;
};

/* `adapter` may be NULL. Free `out->config` whether or not this succeeds. */
bool text_source_find(const struct checkpoint *model, const struct adapter *adapter,
                      struct text_source *out, struct error *error);
