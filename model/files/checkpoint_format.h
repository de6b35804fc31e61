/* What a format of model files does for checkpoint.h, which names the model in its errors. */
#pragma once

#include "base/hash.h"
#include "model/files/checkpoint_fields.h"

struct checkpoint_format {
    /* The three steps, in order. */
    bool (*read_config)(struct checkpoint *checkpoint, struct error *error);
    bool (*add_tokenizer)(struct checkpoint *checkpoint, struct error *error);
    bool (*add_weights)(struct checkpoint *checkpoint, struct error *error);

    /* In place of all three. */
    bool (*find_tokenizer)(struct checkpoint *checkpoint, struct error *error);

    bool (*may_download)(const struct checkpoint *checkpoint);
    bool (*fingerprint)(const struct checkpoint *checkpoint, struct hash *out, struct error *error);

    /* Releases the checkpoint's `files`, if it has set them. */
    void (*close_files)(void *files);
};

extern const struct checkpoint_format checkpoint_format_safetensors;
extern const struct checkpoint_format checkpoint_format_gguf;
