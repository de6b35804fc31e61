#include "job/models/row_models.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "job/path.h"
#include "job/row.h"
#include "job/variant.h"

struct row_models {
    struct role_context context;
    char *folder;
    bool keeps_locations;

    /* By name: null for what is sealed, or else why it cannot be used. */
    json_t *model_verdicts;
    json_t *adapter_verdicts;

    struct row_models *next; /* for the next variant of the seal */
};

/* A failed row's message may hold it, and must not depend on the working folder. */
static char *absolute_folder_of(const char *file)
{
    char *folder = file ? path_folder_of_prompts(file) : NULL;
    char *absolute = realpath(folder ? folder : ".", NULL);
    free(folder);
    return absolute;
}

static struct row_models *create_for_variant(const struct role_context *context,
                                             const char *prompt_file)
{
    struct row_models *models = memory_allocate(1, sizeof *models);
    *models = (struct row_models){
        .context = *context,
        .folder = absolute_folder_of(prompt_file),
        .model_verdicts = json_object(),
        .adapter_verdicts = json_object(),
    };
    return models;
}

struct row_models *row_models_create(const struct role_context *context, const char *prompt_file)
{
    const Sheaf__Seal *job = context->seal;
    if (job->n_variants == 0 && (!context->earlier || context->earlier->n_variants == 0)) {
        return create_for_variant(context, prompt_file);
    }

    struct row_models *first = NULL;
    for (size_t i = variant_count(job); i-- > 0;) {
        Sheaf__Seal *seal = variant_at(job, i);
        struct role_context own = model_roles_for_variant(
            context, seal, sealed_model_of_job(seal)->name, seal->chat && seal->chat->is_automatic);
        own.sealed_so_far = job;

        struct row_models *models = create_for_variant(&own, prompt_file);
        models->next = first;
        first = models;
    }
    return first;
}

void row_models_keep_locations(struct row_models *models)
{
    for (; models; models = models->next) {
        models->keeps_locations = true;
    }
}

void row_models_free(struct row_models *models)
{
    if (models) {
        json_decref(models->model_verdicts);
        json_decref(models->adapter_verdicts);
        row_models_free(models->next);
        free(models->folder);
        free(models);
    }
}

/* For the caller to free. */
static char *locate(const struct row_models *models, struct model_mention mention,
                    struct error *error)
{
    const Sheaf__Seal *earlier =
        models->context.earlier ? models->context.earlier : models->context.seal;
    const Sheaf__SealedModel *sealed = model_roles_sealed(earlier, mention);
    if (models->keeps_locations && sealed) {
        return memory_copy_string(sealed->name);
    }
    return path_check_model(mention.name, models->folder, error)
               ? path_resolve_model(mention.name, models->folder)
               : NULL;
}

/* The verdict on a new name, or NULL when the job cannot go on. */
static json_t *judge(struct row_models *models, enum lane_model role, const char *name,
                     struct error *error)
{
    struct model_mention mention = {.name = name, .is_in_row = true};
    char *location = locate(models, mention, error);
    if (!location) {
        return NULL;
    }

    bool is_usable = model_roles_add(&models->context, role, mention, location, error);
    free(location);

    const Sheaf__SealedModel *was =
        model_roles_sealed(role_context_resumed(&models->context), mention);
    if (!is_usable) {
        if (was || error->code == ERROR_SYSTEM) {
            return NULL;
        }
        return json_stringn(error->message,
                            utf8_valid_prefix(error->message, strlen(error->message)));
    }

    const Sheaf__SealedModel *now = model_roles_sealed(models->context.seal, mention);
    if (was && now && strcmp(was->fingerprint, now->fingerprint) != 0) {
        error_set(error, ERROR_BAD_INPUT,
                  "the files of the %s %s have changed since the job began. Undo that, give "
                  "--update, or choose another --out",
                  role == LANE_TARGET ? "adapter" : "model", name);
        return NULL;
    }
    return model_roles_check_count(models->context.seal, error) ? json_null() : NULL;
}

static const json_t *verdict_on(struct row_models *models, enum lane_model role, const char *name,
                                struct error *error)
{
    json_t *verdicts = role == LANE_TARGET ? models->adapter_verdicts : models->model_verdicts;
    json_t *verdict = json_object_get(verdicts, name);
    if (verdict) {
        return verdict;
    }
    if (json_object_size(verdicts) == ROW_MODELS_MAX_NAMES) {
        error_set(error, ERROR_BAD_INPUT, "rows may name %s in at most %d different ways",
                  role == LANE_TARGET ? "adapters" : "models", ROW_MODELS_MAX_NAMES);
        return NULL;
    }

    verdict = judge(models, role, name, error);
    if (verdict) {
        json_object_set_new(verdicts, name, verdict);
    }
    return verdict;
}

static bool add_to_variant(struct row_models *models, const Sheaf__Row *row, char **fault,
                           struct error *error)
{
    json_t *overrides = row_settings(row);
    bool ok = true;
    *fault = NULL;

    for (enum lane_model role = 0; ok && !*fault && role < LANE_MODEL_COUNT; role++) {
        const char *setting = model_roles_setting(role);
        const char *name = model_roles_location(setting, json_object_get(overrides, setting));
        const json_t *verdict = name ? verdict_on(models, role, name, error) : json_null();
        if (!verdict) {
            ok = error_prefix(error, "%s: settings: %s", row_place_of(row).text, setting);
        } else if (json_is_string(verdict)) {
            *fault = memory_format("%s: settings: %s: %s", row_place_of(row).text, setting,
                                   json_string_value(verdict));
        }
    }

    json_decref(overrides);
    return ok;
}

bool row_models_add(struct row_models *models, const Sheaf__Row *row, char **fault,
                    struct error *error)
{
    bool ok = add_to_variant(models, row, fault, error);
    for (struct row_models *other = models->next; ok && other; other = other->next) {
        char *other_fault = NULL;
        ok = add_to_variant(other, row, &other_fault, error);
        if (!other_fault) {
            free(*fault);
            *fault = NULL;
        }
        free(other_fault);
    }
    return ok;
}
