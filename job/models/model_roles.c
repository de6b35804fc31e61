#include "job/models/model_roles.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "job/models/preview.h"
#include "job/path.h"
#include "model/backend/registry.h"
#include "model/model.h"
#include "text/tokenizer/tokenizer.h"

static const char *const role_settings[LANE_MODEL_COUNT] = {
    [LANE_AMATEUR] = "amateur_model",
    [LANE_DRAFT] = "draft_model",
};

const char *model_roles_setting(enum lane_model role)
{
    return role_settings[role];
}

bool model_roles_is_setting(const char *setting)
{
    for (enum lane_model role = LANE_AMATEUR; role < LANE_MODEL_COUNT; role++) {
        if (strcmp(role_settings[role], setting) == 0) {
            return true;
        }
    }
    return false;
}

const char *model_roles_name(const struct settings *settings, enum lane_model role)
{
    const char *const names[LANE_MODEL_COUNT] = {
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

bool model_roles_find(const Sheaf__Seal *seal, struct model_mention mention, size_t *out)
{
    for (size_t i = 0; i < seal->n_models; i++) {
        if (is_called(seal->models[i], mention)) {
            *out = i;
            return true;
        }
    }
    return false;
}

const Sheaf__SealedModel *model_roles_sealed(const Sheaf__Seal *seal, struct model_mention mention)
{
    size_t position = 0;
    bool found = seal && mention.name && model_roles_find(seal, mention, &position);
    return found ? seal->models[position] : NULL;
}

static void add_name(Sheaf__SealedModel *model, struct model_mention mention)
{
    char ***names = mention.is_in_row ? &model->row_names : &model->job_names;
    size_t *count = mention.is_in_row ? &model->n_row_names : &model->n_job_names;

    size_t capacity = *count;
    *names = memory_grow(*names, &capacity, *count + 1, sizeof(char *));
    (*names)[(*count)++] = memory_copy_string(mention.name);
}

static void append_model(Sheaf__Seal *seal, Sheaf__SealedModel *model)
{
    size_t capacity = seal->n_models;
    seal->models =
        memory_grow(seal->models, &capacity, seal->n_models + 1, sizeof(Sheaf__SealedModel *));
    seal->models[seal->n_models++] = model;
}

static const Sheaf__SealedModel *earlier_model(const Sheaf__Seal *earlier, const char *name)
{
    for (size_t i = 0; earlier && i < earlier->n_models; i++) {
        const Sheaf__SealedModel *model = earlier->models[i];
        if (model->name && strcmp(model->name, name) == 0) {
            return model;
        }
    }
    return NULL;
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

static Sheaf__SealedModel *examine(const struct role_context *context, const char *location,
                                   struct error *error)
{
    if (!model_roots_check(context->roots, location, error)) {
        return NULL;
    }

    /* Workers may start in another folder. */
    char *name = path_settle_model(location);
    struct hub_options pinned = context->hub ? *context->hub : (struct hub_options){0};
    const Sheaf__SealedModel *earlier = earlier_model(context->earlier, name);
    pinned.commit = earlier ? earlier->commit : NULL;

    /* A job goes on with the model that it began with, so only a new one is vetted. */
    struct checkpoint *checkpoint = earlier ? checkpoint_open(name, &pinned, error)
                                            : open_new(context->seal, name, &pinned, error);

    const Sheaf__NumericsClass *numerics = context->seal->numerics;
    struct model_shape shape;
    struct hash fingerprint;
    Sheaf__SealedModel *model = NULL;
    if (checkpoint &&
        model_check(checkpoint, numerics->backend, numerics->precision, &shape, error) &&
        (earlier || model_vet(checkpoint, error)) &&
        model_fingerprint(checkpoint, &shape, earlier ? earlier->fingerprint : NULL, &fingerprint,
                          error)) {
        model = memory_allocate(1, sizeof *model);
        sheaf__sealed_model__init(model);
        model->name = memory_copy_string(name);
        model->commit = checkpoint->commit ? memory_copy_string(checkpoint->commit) : NULL;
        model->fingerprint = memory_copy_string(hash_format(fingerprint).digits);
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
        append_model(context->seal, model);
    }
    return model != NULL;
}

static Sheaf__SealedModel *find_equal(const Sheaf__Seal *seal, const Sheaf__SealedModel *model)
{
    for (size_t i = 0; i < seal->n_models; i++) {
        if (strcmp(seal->models[i]->fingerprint, model->fingerprint) == 0) {
            return seal->models[i];
        }
    }
    return NULL;
}

bool model_roles_add(const struct role_context *context, struct model_mention mention,
                     const char *location, struct error *error)
{
    Sheaf__Seal *seal = context->seal;
    if (model_roles_sealed(seal, mention)) {
        return true;
    }

    Sheaf__SealedModel *model = examine(context, location, error);
    if (!model) {
        return false;
    }

    Sheaf__SealedModel *equal = find_equal(seal, model);
    if (!equal && check_tokenizer(seal, model->name, model->commit, error)) {
        add_name(model, mention);
        append_model(seal, model);
        return true;
    }

    sheaf__sealed_model__free_unpacked(model, NULL);
    if (equal) {
        add_name(equal, mention);
    }
    return equal != NULL || error_prefix(error, "%s", model_roles_label(mention.name));
}

bool model_roles_check_count(const Sheaf__Seal *seal, struct error *error)
{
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
