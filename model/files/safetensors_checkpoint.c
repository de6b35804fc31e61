/* A model in the Hugging Face layout: JSON files, and weights in one or more safetensors files. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "model/files/checkpoint_format.h"
#include "model/files/content_hash.h"
#include "model/files/quantisation/config.h"
#include "model/files/quantisation/pairing.h"
#include "model/files/safetensors.h"
#include "model/files/wrapper_template.h"

static const char config_file[] = "config.json";
static const char generation_file[] = "generation_config.json";
static const char tokenizer_file[] = "tokenizer.json";
static const char tokenizer_config_file[] = "tokenizer_config.json";
static const char tokens_file[] = "special_tokens_map.json";
static const char template_file[] = "chat_template.jinja";
static const char weights_file[] = "model.safetensors";
static const char index_file[] = "model.safetensors.index.json";

struct shards {
    struct safetensors **files; /* in the order of the index */
    size_t count;
    size_t capacity;

    struct paired_tensors quantised;
};

/* The value is a number or a list of numbers. */
static bool add_eos_ids(const json_t *config, const char *file, struct token_list *out,
                        struct error *error)
{
    const json_t *ids = json_object_get(config, "eos_token_id");
    if (ids == NULL || json_is_null(ids)) {
        return true;
    }

    size_t count = json_is_array(ids) ? json_array_size(ids) : 1;
    for (size_t i = 0; i < count; i++) {
        const json_t *id = json_is_array(ids) ? json_array_get(ids, i) : ids;
        json_int_t value = json_integer_value(id);
        if (!json_is_integer(id) || value < 0 || value > INT32_MAX) {
            return error_set(error, ERROR_BAD_INPUT,
                             "%s: eos_token_id must be a token id or a list of them", file);
        }
        token_list_push(out, (token_id)value);
    }
    return true;
}

static bool read_eos_ids(struct checkpoint *checkpoint, const struct origin *origin,
                         struct error *error)
{
    struct token_list *ids = &checkpoint->eos_ids;
    if (origin_has(origin, generation_file)) {
        json_t *generation = origin_require_json(origin, generation_file, 0, error);
        bool ok = generation != NULL && add_eos_ids(generation, generation_file, ids, error);
        json_decref(generation);
        if (!ok) {
            return false;
        }
    }
    if (ids->count == 0 && !add_eos_ids(checkpoint->config, config_file, ids, error)) {
        return false;
    }

    const json_t *wrapped = json_object_get(checkpoint->config, "text_config");
    return ids->count > 0 || add_eos_ids(wrapped, config_file, ids, error);
}

/* The shard of that name, which is fetched and opened the first time. */
static const struct safetensors *find_shard(struct checkpoint *checkpoint,
                                            const struct origin *origin, const char *file,
                                            struct error *error)
{
    struct shards *shards = checkpoint->files;
    size_t name_offset = strlen(origin->folder) + 1;
    for (size_t i = 0; i < shards->count; i++) {
        if (strcmp(shards->files[i]->path + name_offset, file) == 0) {
            return shards->files[i];
        }
    }

    char *path = origin_require(origin, file, error);
    struct safetensors *shard = path != NULL ? safetensors_open(path, error) : NULL;
    if (path != NULL && shard == NULL && origin_repair(origin, file, error)) {
        shard = safetensors_open(path, error);
    }

    free(path);
    if (shard != NULL) {
        shards->files = memory_grow(shards->files, &shards->capacity, shards->count + 1,
                                    sizeof(struct safetensors *));
        shards->files[shards->count++] = shard;
    }
    return shard;
}

static bool open_indexed_shards(struct checkpoint *checkpoint, const struct origin *origin,
                                json_t *weight_map, struct error *error)
{
    if (json_object_size(weight_map) == 0) {
        return error_set(error, ERROR_BAD_INPUT, "%s has no weight_map", index_file);
    }

    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (weight_map, name, entry) {
        const char *file = json_string_value(entry);
        if (file == NULL || !hub_is_file_name(file)) {
            return error_set(error, ERROR_BAD_INPUT,
                             "%s: the shard of %s must be a plain name inside the model's folder",
                             index_file, name);
        }

        const struct safetensors *shard = find_shard(checkpoint, origin, file, error);
        if (shard == NULL) {
            return false;
        }
        if (safetensors_find(shard, name) == NULL) {
            return error_set(error, ERROR_BAD_INPUT, "%s lacks %s, which %s says it holds", file,
                             name, index_file);
        }
    }
    return true;
}

static bool open_weights(struct checkpoint *checkpoint, const struct origin *origin,
                         struct error *error)
{
    bool is_cached = origin_has(origin, weights_file) || origin_has(origin, index_file);
    if (!is_cached && !origin_fetch(origin, weights_file, true, error)) {
        return false;
    }
    if (origin_has(origin, weights_file)) {
        return find_shard(checkpoint, origin, weights_file, error) != NULL;
    }

    if (!origin_fetch(origin, index_file, true, error)) {
        return false;
    }
    if (!origin_has(origin, index_file)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s is missing, and so is %s; weights in other formats are not read",
                         weights_file, index_file);
    }

    json_t *index = origin_require_json(origin, index_file, 0, error);
    bool ok = index != NULL &&
              open_indexed_shards(checkpoint, origin, json_object_get(index, "weight_map"), error);
    json_decref(index);
    return ok;
}

static bool read_config(struct checkpoint *checkpoint, struct error *error)
{
    checkpoint->config = origin_require_json(&checkpoint->origin, config_file, 0, error);
    return checkpoint->config != NULL;
}

static bool add_tokenizer(struct checkpoint *checkpoint, struct error *error)
{
    const struct origin *origin = &checkpoint->origin;
    bool is_wrapper = wrapper_template_applies(checkpoint->config);
    if (origin_fetch(origin, generation_file, false, error) &&
        origin_fetch(origin, tokenizer_config_file, false, error) &&
        origin_fetch(origin, tokens_file, false, error) &&
        origin_fetch(origin, template_file, false, error) &&
        (!is_wrapper || origin_fetch(origin, WRAPPER_TEMPLATE_FILE, false, error))) {
        checkpoint->tokenizer_path = origin_require(origin, tokenizer_file, error);
    }

    return checkpoint->tokenizer_path != NULL && read_eos_ids(checkpoint, origin, error);
}

static bool find_tokenizer(struct checkpoint *checkpoint, struct error *error)
{
    const struct origin *origin = &checkpoint->origin;
    if (origin_fetch(origin, config_file, false, error) &&
        origin_fetch(origin, tokenizer_config_file, false, error)) {
        checkpoint->tokenizer_path = origin_require(origin, tokenizer_file, error);
    }
    return checkpoint->tokenizer_path != NULL;
}

static bool may_download(const struct checkpoint *checkpoint)
{
    return checkpoint->origin.repo != NULL && !origin_has(&checkpoint->origin, weights_file);
}

static bool add_weights(struct checkpoint *checkpoint, struct error *error)
{
    struct shards *shards = memory_allocate(1, sizeof *shards);
    checkpoint->files = shards;
    struct quantisation quantisation;
    if (!quantisation_read(checkpoint->config, &quantisation, error) ||
        !open_weights(checkpoint, &checkpoint->origin, error)) {
        return false;
    }

    for (size_t i = 0; i < shards->count; i++) {
        tensor_set_add(&checkpoint->tensors, shards->files[i]->tensors,
                       shards->files[i]->tensor_count);
    }
    return tensor_set_sort(&checkpoint->tensors, error) &&
           (!quantisation.is_present ||
            pairing_apply(&quantisation.schemes, &checkpoint->tensors, &shards->quantised, error));
}

static void close_files(void *files)
{
    struct shards *shards = files;
    for (size_t i = 0; i < shards->count; i++) {
        safetensors_close(shards->files[i]);
    }
    free(shards->files);
    pairing_free(&shards->quantised);
    free(shards);
}

static void chain_json(struct hash *hash, const json_t *value)
{
    char *text = json_to_text(value);
    *hash = hash_chain(*hash, text, strlen(text));
    free(text);
}

static bool chain_wrapper_template(struct hash *hash, const char *folder, struct error *error)
{
    json_t *template = NULL;
    bool ok = wrapper_template_read(folder, &template, error);
    if (template != NULL) {
        chain_json(hash, template);
    }
    json_decref(template);
    return ok;
}

static bool chain_chat_template(struct hash *hash, const char *folder, struct error *error)
{
    struct origin origin = {.folder = folder};
    if (origin_has(&origin, template_file)) {
        char *path = origin_require(&origin, template_file, error);
        bool ok = path != NULL && content_hash_chain_file(hash, path, error);
        free(path);
        return ok;
    }
    if (!origin_has(&origin, tokenizer_config_file)) {
        return chain_wrapper_template(hash, folder, error);
    }

    /* Its model_max_length is often an integer of more than 64 bits. */
    size_t flags = JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    json_t *config = origin_require_json(&origin, tokenizer_config_file, flags, error);
    if (config == NULL) {
        return false;
    }

    const json_t *template = json_object_get(config, "chat_template");
    bool has_template = template != NULL && !json_is_null(template);
    if (has_template) {
        chain_json(hash, template);
    }
    json_decref(config);
    return has_template || chain_wrapper_template(hash, folder, error);
}

/* Stored jobs hold fingerprints, so what goes in, and its order, must never change. */
static bool fingerprint(const struct checkpoint *checkpoint, struct hash *out, struct error *error)
{
    const struct shards *shards = checkpoint->files;
    const struct token_list *eos_ids = &checkpoint->eos_ids;
    *out = hash_bytes(eos_ids->ids, eos_ids->count * sizeof *eos_ids->ids);
    chain_json(out, checkpoint->config);

    bool ok = content_hash_chain_file(out, checkpoint->tokenizer_path, error) &&
              chain_chat_template(out, checkpoint->folder, error);
    for (size_t i = 0; ok && i < shards->count; i++) {
        ok = content_hash_chain_file(out, shards->files[i]->path, error);
    }
    return ok;
}

const struct checkpoint_format checkpoint_format_safetensors = {
    .read_config = read_config,
    .add_tokenizer = add_tokenizer,
    .add_weights = add_weights,
    .find_tokenizer = find_tokenizer,
    .may_download = may_download,
    .fingerprint = fingerprint,
    .close_files = close_files,
};
