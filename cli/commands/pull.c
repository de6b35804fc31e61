/* sheaf pull: downloads a model ahead of the job that needs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/display/download_display.h"
#include "cli/flags/misplaced_flag.h"
#include "job/config/file.h"
#include "job/models/model_roles.h"
#include "job/models/preview.h"
#include "job/models/row_models.h"
#include "job/path.h"
#include "job/points/sweep_value.h"
#include "job/prompts/prompts.h"
#include "job/row.h"
#include "model/model.h"

static bool pull_model(const char *name, struct error *error)
{
    struct download_display display;
    struct hub_options options = download_display_start(&display);
    options.refresh = true;

    struct checkpoint *checkpoint = model_preview(name, &options, error);
    bool ok = checkpoint != NULL && checkpoint_add_weights(checkpoint, error);
    download_display_stop(&display);

    if (ok) {
        puts(checkpoint->folder);
    }
    checkpoint_close(checkpoint);
    return ok;
}

/* Adds the models that an object of settings names to `models`, whose keys are their locations. */
static bool list_models(const json_t *settings, const char *folder, json_t *models,
                        struct error *error)
{
    for (enum lane_model role = LANE_AMATEUR; role < LANE_MODEL_COUNT; role++) {
        const char *name = json_string_value(json_object_get(settings, model_roles_setting(role)));
        if (name != NULL) {
            char *location = path_resolve_model(name, folder);
            json_object_set_new_nocheck(models, location, json_null());
            free(location);
        }
    }

    return json_object_size(models) <= ROW_MODELS_MAX_NAMES + JOB_MAX_MODELS ||
           error_set(error, ERROR_BAD_INPUT, "rows may name models in at most %d different ways",
                     ROW_MODELS_MAX_NAMES);
}

static bool list_row_models(const struct job_spec *spec, json_t *models, struct error *error)
{
    struct prompt_reader *reader = prompt_reader_open(spec, NULL, error);
    char *folder = path_folder_of(spec->prompts);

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

/* The prompts may not exist yet when their models are fetched. */
static bool list_job_models(const struct job_spec *spec, json_t *models, struct error *error)
{
    json_object_set_new(models, spec->model, json_null());

    json_t *swept = sweep_model_names(json_object_get(spec->keys, "sweep"));
    for (size_t i = 0; i < json_array_size(swept); i++) {
        json_object_set_new(models, json_string_value(json_array_get(swept, i)), json_null());
    }
    json_decref(swept);

    bool has_rows = spec->prompts != NULL && file_exists(spec->prompts);
    return list_models(spec->settings, NULL, models, error) &&
           (!has_rows || list_row_models(spec, models, error));
}

/* One that fails does not stop the rest, as a run needs them for its other rows. */
static int pull_all(json_t *models)
{
    int status = STATUS_DONE;
    const char *location = NULL;
    json_t *unused = NULL;
    json_object_foreach (models, location, unused) {
        struct error error;
        if (!pull_model(location, &error)) {
            status = command_fail(&error);
        }
    }
    return status;
}

static int pull_job(const char *path, struct error *error)
{
    struct job_spec *spec = job_spec_create();
    json_t *models = json_object();

    bool ok = job_file_read(path, misplaced_flag_check, spec, error);
    if (ok && spec->model == NULL) {
        ok = error_set(error, ERROR_BAD_INPUT, "%s names no model", path);
    }
    ok = ok && list_job_models(spec, models, error);
    int status = ok ? pull_all(models) : command_fail(error);

    json_decref(models);
    job_spec_free(spec);
    return status;
}

static bool is_job_file(const char *operand)
{
    const char *extension = strrchr(operand, '.');
    bool is_named_so = extension != NULL && strcmp(extension, ".cfg") == 0;
    return !file_is_folder(operand) && (is_named_so || file_exists(operand));
}

static int run(const struct arguments *arguments)
{
    const char *operand = arguments->operands[0];

    struct error error;
    if (is_job_file(operand)) {
        return pull_job(operand, &error);
    }
    return pull_model(operand, &error) ? STATUS_DONE : command_fail(&error);
}

const struct command command_pull = {
    .name = "pull",
    .summary = "download a model ahead, for machines without internet",
    .description =
        "Downloads a model, or all that a job file and its rows name, into the Hugging Face "
        "cache, and prints each one's folder. A cached model is checked and brought up to date.",
    .example = "sheaf pull openai-community/gpt2\n"
               "sheaf pull configs/quickstart.cfg",
    .operands = "MODEL|JOB.cfg",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
