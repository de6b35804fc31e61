#include "job/models/model_roles.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "job/models/preview.h"
#include "job/models/sealed_adapter.h"
#include "job/path.h"
#include "job/variant.h"
#include "model/backend/registry.h"
#include "model/model.h"
#include "text/tokenizer/tokenizer.h"

static const char *const role_settings[LANE_MODEL_COUNT] = {
    [LANE_TARGET] = "adapter",
    [LANE_AMATEUR] = "amateur_model",
    [LANE_DRAFT] = "draft_model",
};

const char *model_roles_setting(enum lane_model role)
{
    return role_settings[role];
}

bool model_roles_is_setting(const char *setting)
{
    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        if (strcmp(role_settings[role], setting) == 0) {
            return true;
        }
    }
    return false;
}

const char *model_roles_location(const char *setting, const json_t *value)
{
    const char *name = model_roles_is_setting(setting) ? json_string_value(value) : NULL;
    bool is_none =
        name && strcmp(setting, role_settings[LANE_TARGET]) == 0 && settings_means_no_adapter(name);
    return is_none ? NULL : name;
}

const char *model_roles_name(const struct settings *settings, enum lane_model role)
{
    const char *const names[LANE_MODEL_COUNT] = {
        [LANE_TARGET] = settings->adapter,
        [LANE_AMATEUR] = settings->amateur_model,
        [LANE_DRAFT] = settings->draft_model,
    };
    return names[role];
}

static bool is_called(const Sheaf__SealedModel *model, struct model_mention mention)
{
    char **names = mention.is_in_row ? model->row_names : model->job_names;
    size_t count = mention.is_in_row ? model->n_row_names : model->n_job_names;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(names[i], mention.name) == 0) {
            return true;
        }
    }
    return false;
}

bool model_roles_find(const Sheaf__Seal *seal, struct model_mention mention,
                      struct model_choice *out)
{
    for (size_t i = 0; i < seal->n_models; i++) {
        if (is_called(seal->models[i], mention)) {
            *out = (struct model_choice){i, NO_ADAPTER};
            return true;
        }
    }
    for (size_t i = 0; i < seal->n_adapters; i++) {
        if (is_called(seal->adapters[i], mention)) {
            *out = (struct model_choice){JOB_TARGET_MODEL, (adapter_id)(i + 1)};
            return true;
        }
    }
    return false;
}

const Sheaf__SealedModel *model_roles_sealed(const Sheaf__Seal *seal, struct model_mention mention)
{
    struct model_choice choice;
    if (!seal || !mention.name || !model_roles_find(seal, mention, &choice)) {
        return NULL;
    }
    return choice.adapter != NO_ADAPTER ? seal->adapters[choice.adapter - 1]
                                        : seal->models[choice.model];
}

static void add_name(Sheaf__SealedModel *model, struct model_mention mention)
{
    char ***names = mention.is_in_row ? &model->row_names : &model->job_names;
    size_t *count = mention.is_in_row ? &model->n_row_names : &model->n_job_names;

    size_t capacity = *count;
    *names = memory_grow(*names, &capacity, *count + 1, sizeof(char *));
    (*names)[(*count)++] = memory_copy_string(mention.name);
}

static void append(Sheaf__SealedModel ***entries, size_t *count, Sheaf__SealedModel *entry)
{
    size_t capacity = *count;
    *entries = memory_grow(*entries, &capacity, *count + 1, sizeof(Sheaf__SealedModel *));
    (*entries)[(*count)++] = entry;
}

static bool hash_vocabulary(const char *name, const char *commit, struct hash *out,
                            struct error *error)
{
    struct hub_options pinned = {.commit = commit};
    struct checkpoint *checkpoint = checkpoint_open_tokenizer(name, &pinned, error);
    struct tokenizer *tokenizer = checkpoint ? tokenizer_open(checkpoint, NULL, error) : NULL;
    checkpoint_close(checkpoint);
    if (!tokenizer) {
        return false;
    }

    *out = tokenizer_vocabulary_hash(tokenizer);
    tokenizer_free(tokenizer);
    return true;
}

/* Compares a model's tokenizer with that of the seal's target. */
static bool check_tokenizer(const Sheaf__Seal *seal, const char *name, const char *commit,
                            struct error *error)
{
    const Sheaf__SealedModel *target = seal->models[JOB_TARGET_MODEL];
    struct hash expected;
    struct hash found;
    if (!hash_vocabulary(target->name, target->commit, &expected, error) ||
        !hash_vocabulary(name, commit, &found, error)) {
        return false;
    }
    return hash_equal(expected, found) ||
           error_set(error, ERROR_BAD_SETTING,
                     "its tokenizer differs from that of model; the two must give each token "
                     "the same id");
}

/* The weights of a model that is new to the job come last, when nothing else refuses it. */
static struct checkpoint *open_new(const Sheaf__Seal *seal, const char *name,
                                   const struct hub_options *options, struct error *error)
{
    bool ok = backend_find(seal->numerics->backend, seal->numerics->precision, error) != NULL;
    struct checkpoint *checkpoint = ok ? model_preview(name, options, error) : NULL;
    if (!checkpoint) {
        return NULL;
    }

    struct model_shape shape;
    ok = model_check(checkpoint, seal->numerics->backend, seal->numerics->precision, &shape, error);
    if (ok && seal->n_models > 0 && checkpoint_may_download(checkpoint)) {
        ok = check_tokenizer(seal, name, checkpoint->commit, error) ||
             error_prefix(error, "%s", name);
    }
    if (!ok || !checkpoint_add_weights(checkpoint, error)) {
        checkpoint_close(checkpoint);
        return NULL;
    }
    return checkpoint;
}

struct role_context model_roles_for_variant(const struct role_context *job, Sheaf__Seal *variant,
                                            const char *model, bool leaves_chat_open)
{
    struct role_context context = *job;
    context.seal = variant;
    if (!job->earlier) {
        return context;
    }

    context.earlier = variant_find(job->earlier, model, variant->chat, leaves_chat_open);
    if (!context.earlier) {
        const Sheaf__Seal *with_model = variant_find(job->earlier, model, NULL, false);
        context.earlier = with_model ? with_model : job->earlier;
        context.is_update = true;
    }
    return context;
}

/* A new entry for a model that another variant has, or NULL. */
static Sheaf__SealedModel *recall(const Sheaf__Seal *job, const char *name)
{
    for (size_t i = 0; job && i < variant_count(job); i++) {
        const Sheaf__Seal *variant = variant_at(job, i);
        const Sheaf__SealedModel *known =
            sealed_model_find(variant->models, variant->n_models, name);
        struct hash fingerprint;
        if (known && hash_parse(known->fingerprint, &fingerprint)) {
            return sealed_model_create(name, known->commit, fingerprint);
        }
    }
    return NULL;
}

static Sheaf__SealedModel *examine(const struct role_context *context, const char *location,
                                   struct error *error)
{
    if (!model_roots_check(context->roots, location, error)) {
        return NULL;
    }

    /* Workers may start in another folder. */
    char *name = path_settle_model(location);
    Sheaf__SealedModel *known = recall(context->sealed_so_far, name);
    if (known) {
        free(name);
        return known;
    }

    const Sheaf__Seal *began = context->earlier;
    const Sheaf__SealedModel *earlier =
        began ? sealed_model_find(began->models, began->n_models, name) : NULL;
    struct hub_options pinned = sealed_model_pin(earlier, context->hub);

    /* A job goes on with the model that it began with, so only a new one is vetted. */
    const Sheaf__SealedModel *resumed = context->is_update ? NULL : earlier;
    struct checkpoint *checkpoint = resumed ? checkpoint_open(name, &pinned, error)
                                            : open_new(context->seal, name, &pinned, error);

    const Sheaf__NumericsClass *numerics = context->seal->numerics;
    struct model_shape shape;
    struct hash fingerprint;
    Sheaf__SealedModel *model = NULL;
    if (checkpoint &&
        model_check(checkpoint, numerics->backend, numerics->precision, &shape, error) &&
        (resumed || model_vet(checkpoint, error)) &&
        model_fingerprint(checkpoint, &shape, resumed ? resumed->fingerprint : NULL, &fingerprint,
                          error)) {
        model = sealed_model_create(name, checkpoint->commit, fingerprint);
    }

    checkpoint_close(checkpoint);
    free(name);
    return model;
}

bool model_roles_target(const struct role_context *context, const char *location,
                        struct error *error)
{
    Sheaf__SealedModel *model = examine(context, location, error);
    if (model) {
        append(&context->seal->models, &context->seal->n_models, model);
    }
    return model != NULL;
}

bool model_roles_was_adapter(const struct role_context *context, const char *location,
                             const struct error *error)
{
    struct error ignored;
    return error->code == ERROR_BAD_INPUT &&
           model_roots_check(context->roots, location, &ignored) &&
           adapter_exists(location, context->hub);
}

/* Gives the name to an entry with the same contents, if there is one. */
static bool name_equal(Sheaf__SealedModel *const *entries, size_t count,
                       const Sheaf__SealedModel *entry, struct model_mention mention)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(entries[i]->fingerprint, entry->fingerprint) == 0) {
            add_name(entries[i], mention);
            return true;
        }
    }
    return false;
}

static bool add_adapter(const struct role_context *context, struct model_mention mention,
                        const char *location, struct error *error)
{
    Sheaf__Seal *seal = context->seal;
    Sheaf__SealedModel *adapter = sealed_adapter_examine(context, location, error);
    if (!adapter) {
        return false;
    }

    if (name_equal(seal->adapters, seal->n_adapters, adapter, mention)) {
        sheaf__sealed_model__free_unpacked(adapter, NULL);
    } else {
        add_name(adapter, mention);
        append(&seal->adapters, &seal->n_adapters, adapter);
    }
    return true;
}

/* Takes over `model`. */
static bool add_model(Sheaf__Seal *seal, Sheaf__SealedModel *model, struct model_mention mention,
                      struct error *error)
{
    bool is_known = name_equal(seal->models, seal->n_models, model, mention);
    if (!is_known && check_tokenizer(seal, model->name, model->commit, error)) {
        add_name(model, mention);
        append(&seal->models, &seal->n_models, model);
        return true;
    }

    sheaf__sealed_model__free_unpacked(model, NULL);
    return is_known || error_prefix(error, "%s", model_roles_label(mention.name));
}

bool model_roles_add(const struct role_context *context, enum lane_model role,
                     struct model_mention mention, const char *location, struct error *error)
{
    struct model_choice known;
    if (model_roles_find(context->seal, mention, &known)) {
        return role != LANE_TARGET || known.adapter != NO_ADAPTER ||
               error_set(error, ERROR_BAD_INPUT, "%s is a model, not an adapter", mention.name);
    }
    if (role == LANE_TARGET) {
        return add_adapter(context, mention, location, error);
    }

    Sheaf__SealedModel *model = examine(context, location, error);
    if (model) {
        return add_model(context->seal, model, mention, error);
    }
    return model_roles_was_adapter(context, location, error) &&
           add_adapter(context, mention, location, error);
}

bool model_roles_check_count(const Sheaf__Seal *seal, struct error *error)
{
    if (seal->n_adapters > JOB_MAX_ADAPTERS) {
        return error_set(error, ERROR_BAD_INPUT,
                         "a job may use at most %d different adapters; split it into several",
                         JOB_MAX_ADAPTERS);
    }
    return seal->n_models <= JOB_MAX_MODELS ||
           error_set(error, ERROR_BAD_INPUT,
                     "a job may use at most %d different models, counting model, amateur_model "
                     "and draft_model; split it into several",
                     JOB_MAX_MODELS);
}

const char *model_roles_label(const char *name)
{
    if (name[0] != '/') {
        return name;
    }

    size_t start = strlen(name) - 1;
    while (start > 0 && (name[start - 1] != '/' || name[start] == '/')) {
        start--;
    }
    return name + start;
}
