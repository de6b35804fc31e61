#include "job/seal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/models.h"
#include "job/point.h"
#include "job/render.h"

static char *describe_job(const struct job_spec *spec)
{
    json_t *job = json_copy(spec->keys);
    json_object_update(job, spec->settings);
    char *text = json_to_text(job);
    json_decref(job);
    return text;
}

static Sheaf__SealedModel *name_model(const char *name)
{
    Sheaf__SealedModel *model = memory_allocate(1, sizeof *model);
    sheaf__sealed_model__init(model);

    /* Workers may start in another folder. */
    char *absolute = file_is_folder(name) ? realpath(name, NULL) : NULL;
    model->name = absolute ? absolute : memory_copy_string(name);
    return model;
}

static Sheaf__Seal *begin_seal(const struct job_spec *spec)
{
    Sheaf__NumericsClass *numerics = memory_allocate(1, sizeof *numerics);
    sheaf__numerics_class__init(numerics);
    numerics->backend = memory_copy_string(spec->backend);
    numerics->precision = memory_copy_string(spec->precision);
    numerics->has_version = true;
    numerics->version = JOB_NUMERICS_VERSION;

    Sheaf__Seal *seal = memory_allocate(1, sizeof *seal);
    sheaf__seal__init(seal);
    seal->numerics = numerics;
    seal->n_models = 1;
    seal->models = memory_allocate(seal->n_models, sizeof(Sheaf__SealedModel *));
    seal->models[JOB_TARGET_MODEL] = name_model(spec->model);
    return seal;
}

static bool finish_seal(Sheaf__Seal *seal, const struct job_models *models, struct error *error)
{
    for (size_t i = 0; i < models->count; i++) {
        const struct job_model *model = &models->models[i];
        const char *commit = model->checkpoint->commit;
        struct hash_text fingerprint = hash_format(model->fingerprint);
        free(seal->models[i]->commit);
        seal->models[i]->commit = commit ? memory_copy_string(commit) : NULL;
        seal->models[i]->fingerprint = memory_copy_string(fingerprint.digits);
    }

    struct hash random;
    if (getentropy(&random, sizeof random) != 0) {
        return error_set_errno(error, "choosing a job id");
    }
    struct hash_text id = hash_format(random);
    seal->job_id = memory_copy_string(id.digits);
    return true;
}

static bool add_points(Sheaf__JobHeader *header, const struct job_spec *spec,
                       const struct job_models *models, struct error *error)
{
    struct settings settings;
    settings_init(&settings);
    bool ok = settings_apply(&settings, spec->settings, error) &&
              render_check_settings(models, &settings, error);
    if (ok) {
        header->n_points = 1;
        header->points = memory_allocate(header->n_points, sizeof(Sheaf__Point *));
        header->points[0] = point_create(0, "default", spec->settings, &settings);
    }
    settings_free(&settings);
    return ok;
}

static void keep_commit(Sheaf__SealedModel *model, const Sheaf__Seal *earlier)
{
    for (size_t i = 0; i < earlier->n_models; i++) {
        const Sheaf__SealedModel *was = earlier->models[i];
        if (was->name && was->commit && strcmp(was->name, model->name) == 0) {
            model->commit = memory_copy_string(was->commit);
            return;
        }
    }
}

Sheaf__JobHeader *job_seal(const struct job_spec *spec, const struct hub_options *options,
                           struct error *error)
{
    return job_seal_again(spec, NULL, options, error);
}

Sheaf__JobHeader *job_seal_again(const struct job_spec *spec, const Sheaf__Seal *earlier,
                                 const struct hub_options *options, struct error *error)
{
    Sheaf__JobHeader *header = memory_allocate(1, sizeof *header);
    sheaf__job_header__init(header);
    header->has_format_version = true;
    header->format_version = JOB_FORMAT_VERSION;
    header->sheaf_version = memory_copy_string(SHEAF_VERSION);
    header->job_json = describe_job(spec);
    header->seal = begin_seal(spec);
    for (size_t i = 0; earlier && i < header->seal->n_models; i++) {
        keep_commit(header->seal->models[i], earlier);
    }

    struct job_models *models = job_models_inspect(header->seal, options, error);
    bool ok = models && add_points(header, spec, models, error) &&
              finish_seal(header->seal, models, error);
    job_models_close(models);

    if (!ok) {
        sheaf__job_header__free_unpacked(header, NULL);
        return NULL;
    }
    return header;
}
