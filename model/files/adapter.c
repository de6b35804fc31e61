#include "model/files/adapter.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/files/content_hash.h"
#include "model/files/origin.h"

static const char weights_file[] = "adapter_model.safetensors";
static const char pickle_file[] = "adapter_model.bin";
static const char tokenizer_file[] = "tokenizer.json";
static const char tokenizer_config_file[] = "tokenizer_config.json";

/* Stored jobs hold fingerprints, which take these in this order. */
static const char *const files[] = {
    ADAPTER_CONFIG_FILE,       weights_file,          tokenizer_file, tokenizer_config_file,
    "special_tokens_map.json", "chat_template.jinja",
};

static bool probe_config(const struct origin *origin, struct error *error)
{
    return origin->repo == NULL || hub_probe(origin->repo, ADAPTER_CONFIG_FILE, error);
}

bool adapter_refuse(const struct origin *origin, struct error *error)
{
    if (!probe_config(origin, error)) {
        return false;
    }

    const char *const marks[] = {ADAPTER_CONFIG_FILE, weights_file, pickle_file,
                                 "adapters.safetensors"};
    for (size_t i = 0; i < ARRAY_LENGTH(marks); i++) {
        if (origin_has(origin, marks[i])) {
            return error_set(error, ERROR_BAD_INPUT,
                             "%s is part of a LoRA or other adapter; name a folder that has the "
                             "model without the adapter's files, and give the adapter as --adapter",
                             marks[i]);
        }
    }
    return true;
}

/* They may be those of the base model, or have the adapter merged into them. */
static bool is_folder_with_weights(const struct origin *origin)
{
    return origin->repo == NULL && (origin_has(origin, "model.safetensors") ||
                                    origin_has(origin, "model.safetensors.index.json"));
}

bool adapter_exists(const char *name, const struct hub_options *options)
{
    struct origin origin;
    struct error ignored;
    bool exists = origin_open(&origin, name, options, &ignored) && origin.gguf_file == NULL &&
                  probe_config(&origin, &ignored) && origin_has(&origin, ADAPTER_CONFIG_FILE) &&
                  !is_folder_with_weights(&origin);
    origin_close(&origin);
    return exists;
}

static bool read_config(struct adapter *adapter, const struct origin *origin, struct error *error)
{
    if (origin->gguf_file != NULL) {
        return error_set(error, ERROR_BAD_INPUT,
                         "an adapter in GGUF is not read; name the folder that PEFT saved");
    }

    json_t *object = origin_require_json(origin, ADAPTER_CONFIG_FILE, 0, error);
    adapter->config = object != NULL ? adapter_config_read(object, error) : NULL;
    json_decref(object);
    return adapter->config != NULL;
}

static bool open_weights(struct adapter *adapter, const struct origin *origin, struct error *error)
{
    if (!origin_fetch(origin, weights_file, true, error)) {
        return false;
    }
    if (!origin_has(origin, weights_file)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "%s is missing; %s is not read, so save the adapter again with PEFT",
                         weights_file, pickle_file);
    }

    char *path = memory_format("%s/%s", origin->folder, weights_file);
    adapter->weights = safetensors_open(path, error);
    if (adapter->weights == NULL && origin_repair(origin, weights_file, error)) {
        adapter->weights = safetensors_open(path, error);
    }
    free(path);

    for (size_t i = 0; adapter->weights != NULL && i < adapter->weights->tensor_count; i++) {
        adapter->has_single_experts |=
            fnmatch("*.experts.[0-9]*", adapter->weights->tensors[i].name, 0) == 0;
    }
    return adapter->weights != NULL &&
           (adapter->weights->tensor_count > 0 ||
            error_set(error, ERROR_BAD_INPUT, "%s holds no tensors", weights_file));
}

static bool add_other_files(struct adapter *adapter, const struct origin *origin,
                            struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        if (!origin_fetch(origin, files[i], false, error)) {
            return false;
        }
    }

    adapter->folder = memory_copy_string(origin->folder);
    adapter->has_tokenizer_config = origin_has(origin, tokenizer_config_file);
    if (origin_has(origin, tokenizer_file)) {
        adapter->tokenizer_path = memory_format("%s/%s", origin->folder, tokenizer_file);
    }
    if (origin->repo == NULL) {
        return true;
    }

    adapter->commit = memory_copy_string(hub_commit(origin->repo));
    return hub_move_branch(origin->repo, error);
}

struct adapter *adapter_open(const char *name, const struct hub_options *options,
                             struct error *error)
{
    struct adapter *adapter = memory_allocate(1, sizeof *adapter);
    adapter->name = memory_copy_string(name);

    struct origin origin;
    bool ok = origin_open(&origin, name, options, error) && read_config(adapter, &origin, error) &&
              open_weights(adapter, &origin, error) && add_other_files(adapter, &origin, error);
    if (!ok) {
        origin_suggest_subfolders(&origin, error);
    }
    origin_close(&origin);
    if (!ok) {
        error_prefix(error, "loading the adapter %s", name);
        adapter_close(adapter);
        return NULL;
    }
    return adapter;
}

void adapter_close(struct adapter *adapter)
{
    if (adapter == NULL) {
        return;
    }

    safetensors_close(adapter->weights);
    adapter_config_free(adapter->config);
    free(adapter->tokenizer_path);
    free(adapter->commit);
    free(adapter->folder);
    free(adapter->name);
    free(adapter);
}

static const struct tensor *find_tensor(const struct adapter *adapter, const char *module,
                                        const char *ending)
{
    char *name = memory_format("base_model.model.%s.%s", module, ending);
    const struct tensor *tensor = safetensors_find(adapter->weights, name);
    free(name);
    return tensor;
}

struct adapter_module adapter_find(const struct adapter *adapter, const char *module,
                                   bool is_embedding)
{
    const struct tensor *under_factors = find_tensor(adapter, module, "base_layer.weight");
    return (struct adapter_module){
        .down = find_tensor(adapter, module, is_embedding ? "lora_embedding_A" : "lora_A.weight"),
        .up = find_tensor(adapter, module, is_embedding ? "lora_embedding_B" : "lora_B.weight"),
        .weights = under_factors != NULL ? under_factors : find_tensor(adapter, module, "weight"),
        .copies = {find_tensor(adapter, module, "original_module.weight"),
                   find_tensor(adapter, module, "modules_to_save.weight")},
    };
}

bool adapter_fingerprint(const struct adapter *adapter, struct hash *out, struct error *error)
{
    const struct origin origin = {.folder = adapter->folder};
    *out = (struct hash){0};

    bool ok = true;
    for (size_t i = 0; ok && i < ARRAY_LENGTH(files); i++) {
        if (origin_has(&origin, files[i])) {
            char *path = memory_format("%s/%s", adapter->folder, files[i]);
            *out = hash_chain(*out, files[i], strlen(files[i]));
            ok = content_hash_chain_file(out, path, error);
            free(path);
        }
    }
    return ok || error_prefix(error, "loading the adapter %s", adapter->name);
}
