/* A model in GGUF. Its configuration depends on which tensors it has, so the first step opens all
 * of it. */
#include <stdlib.h>

#include "base/memory.h"
#include "model/files/checkpoint_format.h"
#include "model/files/content_hash.h"
#include "model/files/gguf/parts.h"

struct gguf_model {
    struct gguf_parts parts;
};

static bool find_tokenizer(struct checkpoint *checkpoint, struct error *error)
{
    struct gguf_model *model = memory_allocate(1, sizeof *model);
    checkpoint->files = model;
    if (!gguf_parts_open_first(&model->parts, &checkpoint->origin, error)) {
        return false;
    }

    checkpoint->metadata = model->parts.files[0]->metadata;
    return true;
}

static bool read_config(struct checkpoint *checkpoint, struct error *error)
{
    return find_tokenizer(checkpoint, error) &&
           error_set(error, ERROR_BAD_INPUT, "only the tokenizer of a GGUF file is read");
}

static bool fingerprint(const struct checkpoint *checkpoint, struct hash *out, struct error *error)
{
    const struct gguf_model *model = checkpoint->files;
    *out = (struct hash){0};

    bool ok = true;
    for (size_t i = 0; ok && i < model->parts.count; i++) {
        ok = content_hash_chain_file(out, model->parts.files[i]->path, error);
    }
    return ok;
}

static void close_files(void *files)
{
    struct gguf_model *model = files;
    gguf_parts_close(&model->parts);
    free(model);
}

const struct checkpoint_format checkpoint_format_gguf = {
    .read_config = read_config,
    .find_tokenizer = find_tokenizer,
    .fingerprint = fingerprint,
    .close_files = close_files,
};
