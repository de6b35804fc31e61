#include "cluster/inspection/model_list.h"

#include <stdlib.h>

#include "base/file.h"
#include "job/models/model_roles.h"
#include "job/models/row_models.h"
#include "job/path.h"
#include "job/points/sweep_value.h"
#include "job/prompts/files/prompt_files.h"
#include "job/prompts/prompts.h"
#include "job/row.h"

/* Adds the models that an object of settings names to `models`, whose keys are their locations. */
static bool list_models(const json_t *settings, const char *folder, json_t *models,
                        struct error *error)
{
    for (enum lane_model role = 0; role < LANE_MODEL_COUNT; role++) {
        const char *setting = model_roles_setting(role);
        const char *name = model_roles_location(setting, json_object_get(settings, setting));
        if (name != NULL) {
            char *location = path_resolve_model(name, folder);
            json_object_set_new_nocheck(models, location, json_null());
            free(location);
        }
    }

    return json_object_size(models) <= ROW_MODELS_MAX_NAMES + JOB_MAX_MODELS + JOB_MAX_ADAPTERS ||
           error_set(error, ERROR_BAD_INPUT, "rows may name models in at most %d different ways",
                     ROW_MODELS_MAX_NAMES);
}

static bool list_row_models(const struct job_spec *spec, json_t *models, struct error *error)
{
    struct prompt_reader *reader = prompt_reader_open(spec, NULL, error);
    char *folder = path_folder_of_prompts(spec->prompts);

    const Sheaf__Row *row = NULL;
    bool ok = reader != NULL && prompt_reader_next(reader, &row, error);
    while (ok && row != NULL) {
        json_t *settings = row->error == NULL ? row_settings(row) : NULL;
        ok =
            list_models(settings, folder, models, error) && prompt_reader_next(reader, &row, error);
        json_decref(settings);
    }

    free(folder);
    prompt_reader_close(reader);
    return ok;
}

bool model_list_of_job(const struct job_spec *spec, json_t *models, struct error *error)
{
    if (spec->model) {
        json_object_set_new(models, spec->model, json_null());
    }

    json_t *swept = sweep_model_names(json_object_get(spec->keys, "sweep"));
    for (size_t i = 0; i < json_array_size(swept); i++) {
        json_object_set_new(models, json_string_value(json_array_get(swept, i)), json_null());
    }
    json_decref(swept);

    bool has_rows =
        spec->prompts != NULL && (file_exists(spec->prompts) || prompt_files_are_present(spec));
    return list_models(spec->settings, NULL, models, error) &&
           (!has_rows || list_row_models(spec, models, error));
}
