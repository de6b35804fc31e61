#include "job/models/sealed_adapter.h"

#include <stdlib.h>

#include "job/format.h"
#include "job/models/adapter_text.h"
#include "job/path.h"
#include "model/backend/registry.h"
#include "model/model.h"

static bool check_allowed(const Sheaf__Seal *seal, struct error *error)
{
    if (job_is_version_1(seal)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "a job of format version 1 cannot have adapters; choose another --out");
    }

    const struct backend_kind *kind =
        backend_find(seal->numerics->backend, seal->numerics->precision, error);
    return kind && ((kind->features >> FEATURE_ADAPTERS & 1) != 0 ||
                    error_set(error, ERROR_BAD_INPUT,
                              "the %s backend cannot apply adapters; merge the adapter with PEFT's "
                              "merge_and_unload, or run on the CPU",
                              kind->name));
}

struct adapter *sealed_adapter_open(const struct role_context *context, const char *location,
                                    struct error *error)
{
    if (!check_allowed(context->seal, error) ||
        !model_roots_check(context->roots, location, error)) {
        return NULL;
    }

    char *name = path_settle_model(location);
    const Sheaf__Seal *earlier = context->earlier;
    struct hub_options pinned = sealed_model_pin(
        earlier ? sealed_model_find(earlier->adapters, earlier->n_adapters, name) : NULL,
        context->hub);

    struct adapter *adapter = adapter_open(name, &pinned, error);
    free(name);
    return adapter;
}

static bool compare_text(const struct role_context *context, const struct checkpoint *model,
                         const struct adapter *adapter, Sheaf__SealedModel *entry,
                         struct error *error)
{
    if (!context->seal->follows_adapter) {
        return adapter_text_compare(model, NULL, adapter, entry, error);
    }

    const Sheaf__SealedModel *sealed = context->seal->adapters[JOB_OWN_ADAPTER];
    struct hub_options pinned = sealed_model_pin(sealed, context->hub);
    struct adapter *followed = adapter_open(sealed->name, &pinned, error);
    bool ok = followed && adapter_text_compare(model, followed, adapter, entry, error);
    adapter_close(followed);
    return ok;
}

static Sheaf__SealedModel *check_on_target(const struct role_context *context,
                                           const struct adapter *adapter, struct error *error)
{
    const Sheaf__NumericsClass *numerics = context->seal->numerics;
    const Sheaf__SealedModel *target = context->seal->models[JOB_TARGET_MODEL];
    struct hub_options pinned = sealed_model_pin(target, context->hub);
    struct checkpoint *model = checkpoint_open(target->name, &pinned, error);

    struct model_shape shape;
    struct hash fingerprint;
    Sheaf__SealedModel *entry = NULL;
    if (model &&
        model_check_adapted(model, (struct adapter_list){&adapter, 1}, numerics->backend,
                            numerics->precision, &shape, error) &&
        adapter_fingerprint(adapter, &fingerprint, error)) {
        entry = sealed_model_create(adapter->name, adapter->commit, fingerprint);
    }
    if (entry && !compare_text(context, model, adapter, entry, error)) {
        sheaf__sealed_model__free_unpacked(entry, NULL);
        entry = NULL;
    }

    checkpoint_close(model);
    return entry;
}

Sheaf__SealedModel *sealed_adapter_examine(const struct role_context *context, const char *location,
                                           struct error *error)
{
    struct adapter *adapter = sealed_adapter_open(context, location, error);
    Sheaf__SealedModel *entry = adapter ? check_on_target(context, adapter, error) : NULL;
    adapter_close(adapter);
    return entry;
}
