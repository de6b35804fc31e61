#include "model/files/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "model/files/adapter.h"
#include "model/files/content_hash.h"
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
    size_t name_offset = strlen(origin->folder) + 1;
    for (size_t i = 0; i < checkpoint->shard_count; i++) {
        if (strcmp(checkpoint->shards[i]->path + name_offset, file) == 0) {
            return checkpoint->shards[i];
        }
    }

    char *path = origin_require(origin, file, error);
    struct safetensors *shard = path != NULL ? safetensors_open(path, error) : NULL;
    if (path != NULL && shard == NULL && origin_repair(origin, file, error)) {
        shard = safetensors_open(path, error);
    }

    free(path);
    if (shard != NULL) {
        checkpoint->shards[checkpoint->shard_count++] = shard;
    }
    return shard;
}

static bool open_indexed_shards(struct checkpoint *checkpoint, const struct origin *origin,
                                json_t *weight_map, struct error *error)
{
    if (json_object_size(weight_map) == 0) {
        return error_set(error, ERROR_BAD_INPUT, "%s has no weight_map", index_file);
    }
    checkpoint->shards =
        memory_allocate(json_object_size(weight_map), sizeof(struct safetensors *));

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

static bool check_shards_are_disjoint(const struct checkpoint *checkpoint, struct error *error)
{
    for (size_t i = 0; i < checkpoint->shard_count; i++) {
        const struct safetensors *shard = checkpoint->shards[i];
        for (size_t j = 0; j < shard->tensor_count; j++) {
            const struct tensor *first = checkpoint_tensor(checkpoint, shard->tensors[j].name);
            if (first != &shard->tensors[j]) {
                return error_set(error, ERROR_BAD_INPUT, "%s is in both %s and %s", first->name,
                                 first->path, shard->path);
            }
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
        checkpoint->shards = memory_allocate(1, sizeof(struct safetensors *));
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
    return ok && check_shards_are_disjoint(checkpoint, error);
}

static struct checkpoint *open_config(const char *name, const struct hub_options *options,
                                      bool refuses_adapters, struct error *error)
{
    struct checkpoint *checkpoint = memory_allocate(1, sizeof *checkpoint);
    checkpoint->name = memory_copy_string(name);

    struct origin *origin = &checkpoint->origin;
    if (origin_open(origin, checkpoint->name, options, error) &&
        (!refuses_adapters || adapter_refuse(origin, error))) {
        checkpoint->config = origin_require_json(origin, config_file, 0, error);
    }
    if (checkpoint->config == NULL) {
        error_prefix(error, "loading %s", name);
        checkpoint_close(checkpoint);
        return NULL;
    }

    checkpoint->folder = memory_copy_string(origin->folder);
    if (origin->repo != NULL) {
        checkpoint->commit = memory_copy_string(hub_commit(origin->repo));
    }
    return checkpoint;
}

struct checkpoint *checkpoint_begin(const char *name, const struct hub_options *options,
                                    struct error *error)
{
    return open_config(name, options, true, error);
}

bool checkpoint_add_tokenizer(struct checkpoint *checkpoint, struct error *error)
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

    bool ok = checkpoint->tokenizer_path != NULL && read_eos_ids(checkpoint, origin, error);
    return ok || error_prefix(error, "loading %s", checkpoint->name);
}

bool checkpoint_may_download(const struct checkpoint *checkpoint)
{
    return checkpoint->origin.repo != NULL && !origin_has(&checkpoint->origin, weights_file);
}

bool checkpoint_add_weights(struct checkpoint *checkpoint, struct error *error)
{
    struct origin *origin = &checkpoint->origin;
    bool ok = open_weights(checkpoint, origin, error) &&
              (origin->repo == NULL || hub_move_branch(origin->repo, error));

    origin_close(origin);
    *origin = (struct origin){0};
    return ok || error_prefix(error, "loading %s", checkpoint->name);
}

struct checkpoint *checkpoint_open(const char *name, const struct hub_options *options,
                                   struct error *error)
{
    struct checkpoint *checkpoint = open_config(name, options, false, error);
    if (checkpoint != NULL && checkpoint_add_tokenizer(checkpoint, error) &&
        checkpoint_add_weights(checkpoint, error)) {
        return checkpoint;
    }

    checkpoint_close(checkpoint);
    return NULL;
}

void checkpoint_close(struct checkpoint *checkpoint)
{
    if (checkpoint == NULL) {
        return;
    }

    for (size_t i = 0; i < checkpoint->shard_count; i++) {
        safetensors_close(checkpoint->shards[i]);
    }
    free(checkpoint->shards);
    origin_close(&checkpoint->origin);
    token_list_free(&checkpoint->eos_ids);
    json_decref(checkpoint->config);
    free(checkpoint->tokenizer_path);
    free(checkpoint->commit);
    free(checkpoint->folder);
    free(checkpoint->name);
    free(checkpoint);
}

const struct tensor *checkpoint_tensor(const struct checkpoint *checkpoint, const char *name)
{
    for (size_t i = 0; i < checkpoint->shard_count; i++) {
        const struct tensor *tensor = safetensors_find(checkpoint->shards[i], name);
        if (tensor != NULL) {
            return tensor;
        }
    }
    return NULL;
}

char *checkpoint_find_tokenizer(const char *name, const struct hub_options *options,
                                struct error *error)
{
    struct origin origin;
    char *path = NULL;
    if (origin_open(&origin, name, options, error) &&
        origin_fetch(&origin, config_file, false, error) &&
        origin_fetch(&origin, tokenizer_config_file, false, error)) {
        path = origin_require(&origin, tokenizer_file, error);
    }
    if (path == NULL) {
        error_prefix(error, "loading %s", name);
    }

    origin_close(&origin);
    return path;
}

static bool chain_file(struct hash *hash, const char *path, struct error *error)
{
    struct hash contents;
    if (!content_hash_of_file(path, &contents, error)) {
        return false;
    }
    *hash = hash_chain(*hash, &contents, sizeof contents);
    return true;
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
        bool ok = path != NULL && chain_file(hash, path, error);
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
bool checkpoint_fingerprint(const struct checkpoint *checkpoint, struct hash *out,
                            struct error *error)
{
    const struct token_list *eos_ids = &checkpoint->eos_ids;
    *out = hash_bytes(eos_ids->ids, eos_ids->count * sizeof *eos_ids->ids);
    chain_json(out, checkpoint->config);

    bool ok = chain_file(out, checkpoint->tokenizer_path, error) &&
              chain_chat_template(out, checkpoint->folder, error);
    for (size_t i = 0; ok && i < checkpoint->shard_count; i++) {
        ok = chain_file(out, checkpoint->shards[i]->path, error);
    }
    return ok || error_prefix(error, "loading %s", checkpoint->name);
}
