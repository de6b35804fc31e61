/* A model in GGUF. Its configuration depends on which tensors it has, so the first step opens all
 * of it. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/files/checkpoint_format.h"
#include "model/files/content_hash.h"
#include "model/files/gguf/config.h"
#include "model/files/gguf/generation.h"
#include "model/files/gguf/parts.h"
#include "model/files/gguf/registry.h"
#include "model/files/gguf/weights.h"

struct gguf_model {
    struct gguf_parts parts;
    struct gguf_weights weights;
};

static const char *read_text(const json_t *metadata, const char *key, const char *fallback)
{
    const char *text = json_string_value(json_object_get(metadata, key));
    return text != NULL ? text : fallback;
}

static bool check_is_model(const json_t *metadata, struct error *error)
{
    const char *type = read_text(metadata, "general.type", "model");
    if (strcmp(type, "adapter") == 0 || json_object_get(metadata, "adapter.type") != NULL) {
        return error_set(
            error, ERROR_BAD_INPUT,
            "this is a LoRA adapter in GGUF, not a model; Sheaf reads adapters as PEFT saves them");
    }
    if (strcmp(type, "mmproj") == 0 ||
        strcmp(read_text(metadata, "general.architecture", ""), "clip") == 0) {
        return error_set(error, ERROR_BAD_INPUT,
                         "this is an mmproj file, which encodes images or sound; name the language "
                         "model's own GGUF file");
    }
    return strcmp(type, "model") == 0 ||
           error_set(error, ERROR_BAD_INPUT, "this is not a model: its general.type is \"%.64s\"",
                     type);
}

static bool find_tokenizer(struct checkpoint *checkpoint, struct error *error)
{
    struct gguf_model *model = memory_allocate(1, sizeof *model);
    checkpoint->files = model;
    if (!gguf_parts_open_first(&model->parts, &checkpoint->origin, error)) {
        return false;
    }

    checkpoint->metadata = model->parts.files[0]->metadata;
    checkpoint->gguf_path = model->parts.files[0]->path;
    return check_is_model(checkpoint->metadata, error);
}

static bool translate(struct checkpoint *checkpoint, const struct gguf_architecture *architecture,
                      struct error *error)
{
    struct gguf_model *model = checkpoint->files;
    checkpoint->config = json_object();
    checkpoint->conventions = (struct weight_conventions){
        .gains_include_offset = true,
        .stores_by_output = true,
        .tiles_value_heads = architecture->tiles_value_heads,
    };

    struct translation translation = {
        .metadata = checkpoint->metadata,
        .architecture = architecture->name,
        .tensors = &model->parts.tensors,
        .config = checkpoint->config,
        .read_keys = json_object(),
        .error = error,
    };
    gguf_config_translate(architecture, &translation);
    gguf_generation_defaults(checkpoint->metadata, checkpoint->config);
    json_decref(translation.read_keys);
    return !translation.failed &&
           gguf_weights_translate(architecture, &translation, &model->weights);
}

static bool read_config(struct checkpoint *checkpoint, struct error *error)
{
    if (!find_tokenizer(checkpoint, error)) {
        return false;
    }

    struct gguf_model *model = checkpoint->files;
    const char *name = read_text(checkpoint->metadata, "general.architecture", NULL);
    if (name == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "general.architecture is missing");
    }

    const struct gguf_architecture *architecture = gguf_registry_find(name, error);
    if (architecture == NULL || !gguf_parts_open_rest(&model->parts, &checkpoint->origin, error)) {
        return false;
    }
    if (tensor_set_find(&model->parts.tensors, "token_embd.weight") == NULL) {
        return error_set(error, ERROR_BAD_INPUT,
                         "this is not a whole model: it has no tensor token_embd.weight");
    }
    return translate(checkpoint, architecture, error);
}

static bool add_tokenizer(struct checkpoint *checkpoint, struct error *error)
{
    return gguf_generation_end_ids(checkpoint->metadata, &checkpoint->eos_ids, error);
}

static bool add_weights(struct checkpoint *checkpoint, struct error *error)
{
    const struct gguf_model *model = checkpoint->files;
    for (size_t i = 0; i < model->weights.count; i++) {
        tensor_set_add(&checkpoint->tensors, &model->weights.items[i].tensor, 1);
    }
    return tensor_set_sort(&checkpoint->tensors, error);
}

static bool may_download(const struct checkpoint *checkpoint)
{
    (void)checkpoint;
    return false;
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
    gguf_weights_free(&model->weights);
    gguf_parts_close(&model->parts);
    free(model);
}

const struct checkpoint_format checkpoint_format_gguf = {
    .read_config = read_config,
    .add_tokenizer = add_tokenizer,
    .add_weights = add_weights,
    .find_tokenizer = find_tokenizer,
    .may_download = may_download,
    .fingerprint = fingerprint,
    .close_files = close_files,
};
