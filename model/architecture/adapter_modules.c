#include "model/architecture/adapter_modules.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/architecture/unread_weights.h"

static void fail(struct loader *loader, size_t adapter)
{
    error_prefix(loader->error, "the adapter %s", loader->adapters.all[adapter]->name);
    loader->failed = true;
}

void adapter_modules_refuse(struct loader *loader, size_t adapter, const char *reason)
{
    if (!loader->failed) {
        error_set(loader->error, ERROR_BAD_INPUT, "%s", reason);
        fail(loader, adapter);
    }
}

static json_t *read_names_of(struct loader *loader, size_t adapter)
{
    return json_array_get(loader->adapter_read_names, adapter);
}

static void note_read(struct loader *loader, size_t adapter, const struct tensor *tensor)
{
    if (tensor != NULL) {
        json_object_set_new_nocheck(read_names_of(loader, adapter), tensor->name, json_null());
    }
}

/* Returns the module's whole name in the adapter, to free(); NULL if that has nothing for it. */
static char *find_name(const struct loader *loader, size_t adapter, const char *name,
                       bool is_embedding, struct adapter_module *out)
{
    for (size_t i = 0; name != NULL && i < LOADER_PREFIX_COUNT; i++) {
        char *whole_name = loader_whole_name(loader, i, name);
        *out = adapter_find(loader->adapters.all[adapter], whole_name, is_embedding);
        if (out->down != NULL || out->up != NULL || out->weights != NULL) {
            return whole_name;
        }
        free(whole_name);
    }
    return NULL;
}

static bool check_tensor(const struct tensor *tensor, size_t rows, size_t columns,
                         const char *causes, struct error *error)
{
    if (tensor->type != TENSOR_F32 && tensor->type != TENSOR_F16 && tensor->type != TENSOR_BF16) {
        return error_set(error, ERROR_BAD_INPUT, "tensor \"%s\" is %s, not F32, F16 or BF16",
                         tensor->name, tensor->type_name);
    }
    if (tensor->rank != 2) {
        return error_set(error, ERROR_BAD_INPUT, "tensor \"%s\" is not a matrix", tensor->name);
    }
    return (tensor->shape[0] == rows && tensor->shape[1] == columns) ||
           error_set(error, ERROR_BAD_INPUT,
                     "tensor \"%s\": expected [%zu, %zu], found [%zu, %zu]; %s", tensor->name, rows,
                     columns, tensor->shape[0], tensor->shape[1], causes);
}

static bool check_weights(const struct tensor *weights, const struct module_request *request,
                          struct error *error)
{
    size_t entries = request->is_embedding ? request->inputs : request->outputs;
    size_t width = request->is_embedding ? request->outputs : request->inputs;
    return weights == NULL ||
           check_tensor(weights, entries, width, "it is for another model", error);
}

/* The name by which patterns know the factors of the module `name`, to free(). */
static char *name_for_patterns(const struct adapter *adapter, const char *name,
                               const struct module_request *request)
{
    if (request->parameter != NULL) {
        int scope_length = (int)(strlen(name) - strlen(request->name));
        return memory_format("%.*s%s", scope_length, name, request->parameter);
    }

    char *parameter = memory_format("%s.weight", name);
    if (!adapter_config_targets(adapter->config, parameter)) {
        parameter[strlen(name)] = '\0';
    }
    return parameter;
}

static bool check_factors(const struct adapter *adapter, const char *name,
                          const struct module_request *request, struct found_module *found,
                          struct error *error)
{
    const struct adapter_module *tensors = &found->tensors;
    if (tensors->down == NULL && tensors->up == NULL) {
        return true;
    }
    if (tensors->down == NULL || tensors->up == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "%s has only one of the factors A and B", name);
    }

    struct adapter_scaling scaling;
    char *matched = name_for_patterns(adapter, name, request);
    bool ok = adapter_config_scaling(adapter->config, matched, &scaling, error);
    free(matched);
    if (!ok) {
        return false;
    }

    found->scale = scaling.scale;
    size_t ranks = scaling.rank * size_max(request->stack_count, 1);

    static const char causes[] =
        "it is for another model, or has another rank than " ADAPTER_CONFIG_FILE " says";
    return check_tensor(tensors->down, ranks, request->inputs, causes, error) &&
           check_tensor(tensors->up, request->outputs, ranks, causes, error);
}

struct found_module adapter_modules_find(struct loader *loader, size_t adapter,
                                         const struct module_request *request)
{
    struct found_module found = {0};
    if (loader->failed) {
        return found;
    }

    bool is_embedding = request->is_embedding;
    char *name = find_name(loader, adapter, request->name, is_embedding, &found.tensors);
    if (name == NULL) {
        name = find_name(loader, adapter, request->other_name, is_embedding, &found.tensors);
    }
    if (name == NULL) {
        return found;
    }

    found.tensors.weights = request->may_be_saved ? found.tensors.weights : NULL;
    note_read(loader, adapter, found.tensors.down);
    note_read(loader, adapter, found.tensors.up);
    note_read(loader, adapter, found.tensors.weights);
    for (size_t i = 0; found.tensors.weights != NULL && i < ARRAY_LENGTH(found.tensors.copies);
         i++) {
        note_read(loader, adapter, found.tensors.copies[i]);
    }

    const struct adapter *own = loader->adapters.all[adapter];
    found.is_untied = adapter_config_unties(own->config, name);
    if (!check_weights(found.tensors.weights, request, loader->error) ||
        !check_factors(own, name, request, &found, loader->error)) {
        fail(loader, adapter);
        found = (struct found_module){0};
    }
    free(name);
    return found;
}

bool adapter_modules_targets(const struct loader *loader, size_t adapter, const char *parameter)
{
    bool is_target = false;
    for (size_t i = 0; !is_target && i < LOADER_PREFIX_COUNT; i++) {
        char *whole_name = loader_whole_name(loader, i, parameter);
        is_target = adapter_config_targets(loader->adapters.all[adapter]->config, whole_name);
        free(whole_name);
    }
    return is_target;
}

size_t adapter_modules_saved_entries(const struct loader *loader, size_t adapter, const char *name)
{
    struct adapter_module tensors = {0};
    free(find_name(loader, adapter, name, true, &tensors));
    return tensors.weights != NULL && tensors.weights->rank == 2 ? tensors.weights->shape[0] : 0;
}

void adapter_modules_allow_unread(struct loader *loader, const char *name)
{
    for (size_t adapter = 0; adapter < loader->adapters.count; adapter++) {
        struct adapter_module tensors = {0};
        free(find_name(loader, adapter, name, false, &tensors));
        note_read(loader, adapter, tensors.down);
        note_read(loader, adapter, tensors.up);
    }
}

static const char *explain_unread(const char *name)
{
    if (strstr(name, ".lora_") == NULL) {
        return "of whole weights, only embeddings and the head are supported";
    }
    return "it is for another model, or for a part that is no linear map or embedding";
}

static void refuse_unread(struct loader *loader)
{
    for (size_t adapter = 0; !loader->failed && adapter < loader->adapters.count; adapter++) {
        const struct safetensors *file = loader->adapters.all[adapter]->weights;
        const char *first = NULL;
        size_t count = 0;
        for (size_t i = 0; i < file->tensor_count; i++) {
            const char *name = file->tensors[i].name;
            if (json_object_get(read_names_of(loader, adapter), name) == NULL &&
                !unread_weights_is_not_for_text(name)) {
                first = first != NULL ? first : name;
                count++;
            }
        }

        if (count > 0) {
            error_set(loader->error, ERROR_BAD_INPUT,
                      "the tensor \"%s\" would not be read (%zu unread in all); %s", first, count,
                      explain_unread(first));
            fail(loader, adapter);
        } else if (json_object_size(read_names_of(loader, adapter)) == 0) {
            adapter_modules_refuse(loader, adapter, "it has no tensor for the text model");
        }
    }
}

void adapter_modules_begin(struct loader *loader, struct adapter_list adapters)
{
    loader->adapters = adapters;
    loader->adapter_read_names = json_array();
    for (size_t i = 0; i < adapters.count; i++) {
        loader_require(loader, FEATURE_ADAPTERS);
        json_array_append_new(loader->adapter_read_names, json_object());
    }
}

void adapter_modules_end(struct loader *loader)
{
    refuse_unread(loader);
    json_decref(loader->adapter_read_names);
}
