/* What a checkpoint holds. Its format fills it in, and checkpoint.h opens and closes it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/tokens.h"
#include "model/files/origin.h"
#include "model/files/tensor_set.h"

struct checkpoint_format;

/* Where stored weights differ from transformers' in more than their names. All are false for
 * safetensors. */
struct weight_conventions {
    bool gains_include_offset; /* the 1 that some families add to a norm's gain */
    bool stores_by_output;     /* every matrix, even GPT-2's and gpt-oss's */
    bool tiles_value_heads;    /* in DeltaNet, value head h has key head h % key_heads */
};

struct checkpoint {
    char *name;            /* as it was given */
    char *folder;          /* where the files are */
    const char *gguf_path; /* of the file or its first part; NULL for safetensors */
    char *commit;          /* the hub commit; NULL for a folder */

    json_t *config;            /* config.json, an object */
    struct token_list eos_ids; /* from generation_config.json, else config.json; may be empty */

    /* One of these has the tokenizer, and the other is NULL. */
    char *tokenizer_path;   /* tokenizer.json, which exists, with its companions in `folder` */
    const json_t *metadata; /* of GGUF; see gguf/metadata.h. Nothing else in `folder` counts */

    bool has_weights;
    struct weight_conventions conventions;
    struct tensor_set tensors;

    struct origin origin; /* open until the weights are added */
    const struct checkpoint_format *format;
    void *files; /* the format's */
};
