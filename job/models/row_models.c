#include "job/models/row_models.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "job/path.h"
#include "job/row.h"

struct row_models {
    struct role_context context;
    char *folder;
    bool keeps_locations;

    /* By name: null for what is sealed, or else why it cannot be used. */
    json_t *model_verdicts;
    json_t *adapter_verdicts;
};

/* A failed row's message may hold it, and must not depend on the working folder. */
static char *absolute_folder_of(const char *file)
{
    char *folder = file ? path_folder_of_prompts(file) : NULL;
    char *absolute = realpath(folder ? folder : ".", NULL);
    free(folder);
    return absolute;
}

struct row_models *row_models_create(const struct role_context *context, const char *prompt_file)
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

void row_models_keep_locations(struct row_models *models)
{
    models->keeps_locations = true;
}

void row_models_free(struct row_models *models)
{
    if (models) {
        json_decref(models->model_verdicts);
        json_decref(models->adapter_verdicts);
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

bool row_models_add(struct row_models *models, const Sheaf__Row *row, char **fault,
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
