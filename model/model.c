#include "model/model.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "model/architecture/adapter_modules.h"
#include "model/architecture/registry.h"
#include "model/architecture/unread_keys.h"
#include "model/architecture/unread_weights.h"
#include "model/backend/registry.h"

struct model {
    const struct architecture *architecture;
    struct backend *backend;
    struct timed_backend timed_backend;
    const struct backend_kind *kind;
    void *network;
    struct kept_memory network_memory;

    struct model_shape shape;
    size_t max_rows;
    size_t max_outputs;
    struct model_outputs outputs[PASS_SLOTS];
};

/* Keys of config.json that transformers obeys in any architecture. */
static void refuse_common_keys(struct loader *loader)
{
    if (!loader_flag(loader, "is_causal", true)) {
        loader_fail(loader, "config.json: \"is_causal\" must be true");
    }

    const char *weights =
        json_string_value(json_object_get(loader->section, "transformers_weights"));
    if (weights != NULL && strcmp(weights, "model.safetensors") != 0 &&
        strcmp(weights, "model.safetensors.index.json") != 0) {
        loader_refuse_unused(loader, "transformers_weights",
                             "remove it, and name that file model.safetensors");
    }
}

static void refuse_per_layer_config(struct loader *loader)
{
    static const char key[] = "per_layer_config";
    if (!loader->reads_per_layer_config &&
        json_object_size(json_object_get(loader->section, key)) > 0) {
        loader_refuse_unused(loader, key, "all layers must be alike");
    }
}

/* With no backend in `model`, this only checks and measures. */
static bool load_network(struct model *model, const struct checkpoint *checkpoint,
                         struct adapter_list adapters, bool vets, struct error *error)
{
    const json_t *settings = NULL;
    model->architecture = architecture_find(checkpoint->config, &settings, error);
    if (model->architecture == NULL) {
        return error_prefix(error, "loading %s", checkpoint->name);
    }

    struct loader loader = {
        .checkpoint = checkpoint,
        .kind = model->kind,
        .backend = model->backend,
        .kept = &model->network_memory,
        .settings = settings,
        .section = checkpoint->config,
        .max_rows = model->max_rows,
        .max_outputs = model->max_outputs,
        .read_names = vets ? json_object() : NULL,
        .read_keys = vets ? json_object() : NULL,
        .error = error,
    };
    adapter_modules_begin(&loader, adapters);
    refuse_common_keys(&loader);
    loader.section = settings;
    refuse_common_keys(&loader);

    struct architecture_shape shape = {0};
    model->network = model->architecture->load(model->architecture, &loader, &shape);
    refuse_per_layer_config(&loader);
    loader_refuse_missing_features(&loader);
    adapter_modules_end(&loader);
    if (vets) {
        unread_keys_refuse(&loader);
        unread_weights_refuse(&loader);
    }

    json_decref(loader.read_keys);
    json_decref(loader.read_names);
    if (loader.failed) {
        return error_prefix(error, "loading %s", checkpoint->name);
    }

    for (size_t i = 0; i < shape.cache.group_count; i++) {
        struct cache_group *group = &shape.cache.groups[i];
        group->block_bytes = model->kind->block_bytes(&group->attention);
    }
    model->shape = (struct model_shape){
        .vocabulary_size = shape.vocabulary_size,
        .context_length = shape.context_length,
        .short_length = shape.short_length,
        .hidden_size = shape.hidden_size,
        .weight_bytes = loader.weight_bytes,
        .cache = shape.cache,
        .placeholders = shape.placeholders,
        .bytes_per_row = loader.bytes_per_row,
        .bytes_per_output = loader.bytes_per_output,
        .corrected_key = loader.corrected_key,
    };
    memcpy(model->shape.vocabulary_sizes, loader.vocabulary_sizes, sizeof loader.vocabulary_sizes);
    for (size_t i = 0; model->kind->thread_bytes != NULL && i < shape.cache.group_count; i++) {
        model->shape.bytes_per_thread +=
            model->kind->thread_bytes(&shape.cache.groups[i].attention);
    }
    return true;
}

bool model_check(const struct checkpoint *checkpoint, const char *backend, const char *precision,
                 struct model_shape *out, struct error *error)
{
    return model_check_adapted(checkpoint, (struct adapter_list){0}, backend, precision, out,
                               error);
}

bool model_check_adapted(const struct checkpoint *checkpoint, struct adapter_list adapters,
                         const char *backend, const char *precision, struct model_shape *out,
                         struct error *error)
{
    struct model model = {.kind = backend_find(backend, precision, error)};
    bool ok = model.kind != NULL && load_network(&model, checkpoint, adapters, false, error);
    kept_memory_free(&model.network_memory);
    *out = model.shape;
    return ok;
}

bool model_vet(const struct checkpoint *checkpoint, struct error *error)
{
    struct model model = {.kind = backend_find("native", "f32", error)};
    bool ok = load_network(&model, checkpoint, (struct adapter_list){0}, true, error);
    kept_memory_free(&model.network_memory);
    return ok;
}

bool model_fingerprint(const struct checkpoint *checkpoint, const struct model_shape *shape,
                       const char *sealed, struct hash *out, struct error *error)
{
    if (!checkpoint_fingerprint(checkpoint, out, error)) {
        return false;
    }

    const char *key = shape->corrected_key;
    if (key == NULL) {
        return true;
    }
    if (sealed != NULL && strcmp(sealed, hash_format(*out).digits) == 0) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the job began under a version of Sheaf that ignored \"%s\" in the "
                         "config.json of %s, so its results are not that model's; run it anew",
                         key, checkpoint->name);
    }
    *out = hash_chain(*out, key, strlen(key));
    return true;
}

struct model *model_load(const struct checkpoint *checkpoint, const struct model_options *options,
                         struct error *error)
{
    assert(options->max_outputs <= options->max_rows);
    const struct backend_kind *kind = backend_find(options->backend, options->precision, error);
    if (kind == NULL) {
        return NULL;
    }

    struct model *model = memory_allocate(1, sizeof *model);
    model->max_rows = options->max_rows;
    model->max_outputs = options->max_outputs;
    model->kind = kind;
    model->backend = kind->open(&options->host, error);
    if (model->backend == NULL ||
        !load_network(model, checkpoint, options->adapters, false, error)) {
        model_destroy(model);
        return NULL;
    }

    if (options->times != NULL) {
        timed_backend_attach(&model->timed_backend, model->backend, options->times);
    }
    return model;
}

void model_destroy(struct model *model)
{
    if (model == NULL) {
        return;
    }

    if (model->backend != NULL) {
        model->backend->operations->close(model->backend);
    }
    kept_memory_free(&model->network_memory);
    free(model);
}

const struct model_shape *model_shape(const struct model *model)
{
    return &model->shape;
}

size_t model_fixed_bytes(const struct model *model)
{
    return model->backend->allocated_bytes;
}

bool model_free_bytes(struct model *model, size_t *out, struct error *error)
{
    return model->backend->operations->free_bytes(model->backend, out, error);
}

bool model_open_cache(struct model *model, size_t group, size_t block_count, struct error *error)
{
    struct backend *backend = model->backend;
    if (group == CACHE_STATE_GROUP) {
        size_t state_bytes = cache_shape_state_bytes(&model->shape.cache);
        return backend->operations->open_states(backend, state_bytes, block_count, error);
    }

    const struct attention_shape *shape = &model->shape.cache.groups[group].attention;
    return backend->operations->open_cache(backend, group, shape, block_count, error);
}

void model_copy_block(struct model *model, size_t group, block_id from, block_id to,
                      size_t token_count)
{
    model->backend->operations->copy_block(model->backend, group, from, to, token_count);
}

void model_discard_block(struct model *model, size_t group, block_id block)
{
    struct backend *backend = model->backend;
    if (group == CACHE_STATE_GROUP) {
        backend->operations->discard_state(backend, block);
    } else {
        backend->operations->discard_block(backend, group, block);
    }
}

void model_submit(struct model *model, const struct pass *pass)
{
    assert(pass->row_count <= model->max_rows && pass->output_count <= model->max_outputs);
    assert(pass->slot < (model->kind->is_device ? PASS_SLOTS : 1));
    struct backend *backend = model->backend;

    backend->operations->begin(backend, pass);
    struct architecture_outputs outputs = model->architecture->forward(model->network, backend);

    struct model_outputs *out = &model->outputs[pass->slot];
    out->hidden = backend->operations->read(backend, outputs.hidden);
    out->hidden_stride = outputs.hidden->stride;
    if (model->kind->is_device) {
        out->summaries = backend->operations->summarise(backend, outputs.logits);
    } else {
        out->logits = backend->operations->read(backend, outputs.logits);
        out->logits_stride = outputs.logits->stride;
    }
}

bool model_await(struct model *model, size_t slot, struct model_outputs *out, struct error *error)
{
    *out = model->outputs[slot];
    return model->backend->operations->finish(model->backend, slot, error);
}

const float *model_read_row(struct model *model, size_t slot, size_t row, struct error *error)
{
    return model->backend->operations->read_row(model->backend, slot, row, error);
}
