#include "daemon/http/served_models.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "job/models/models.h"
#include "job/path.h"
#include "job/plan.h"
#include "job/row.h"
#include "job/seal.h"
#include "proto/framing.h"

static const struct served_model *find(const struct served_models *models, const char *name)
{
    for (size_t i = 0; i < models->count; i++) {
        if (strcmp(models->items[i].name, name) == 0) {
            return &models->items[i];
        }
    }
    return NULL;
}

static bool fill_spec(struct job_spec *spec, const struct served_model *model, struct error *error)
{
    /* A temperature also displaces the top-k and top-p that the model's own files suggest. */
    json_t *location = json_string(model->location);
    json_t *temperature = json_real(1);
    bool ok = job_spec_set(spec, "model", location, NULL, error) &&
              job_spec_set(spec, "temperature", temperature, NULL, error);

    json_decref(temperature);
    json_decref(location);
    return ok;
}

struct job_spec *served_model_spec(const struct served_model *model)
{
    struct error error;
    struct job_spec *spec = job_spec_create();
    bool was_checked = fill_spec(spec, model, &error);
    assert(was_checked);
    return spec;
}

static struct hash_text hash_seal(Sheaf__Seal seal)
{
    seal.job_id = NULL;
    struct buffer packed = {0};
    framing_append(&packed, &seal.base);
    struct hash hash = hash_bytes(packed.data, packed.size);
    buffer_free(&packed);
    return hash_format(hash);
}

static bool open_model(struct served_model *model, const struct model_roots *roots,
                       struct error *error)
{
    struct job_spec *spec = job_spec_create();
    struct role_context context = {.roots = roots};
    model->header = fill_spec(spec, model, error) ? job_seal(spec, &context, error) : NULL;
    job_spec_free(spec);
    if (!model->header) {
        return false;
    }

    model->hash = hash_seal(*model->header->seal);
    model->plan = job_plan_create(model->header, error);
    model->files = model->plan ? job_models_inspect(model->header->seal, NULL, error) : NULL;
    return model->files != NULL;
}

bool served_models_add(struct served_models *models, const char *text, const char *folder,
                       struct model_roots *roots, struct error *error)
{
    const char *equals = strchr(text, '=');
    const char *given = equals ? equals + 1 : text;
    if (equals == text || given[0] == '\0' || !utf8_is_valid(text, strlen(text))) {
        return error_set(error, ERROR_BAD_INPUT, "expected MODEL or NAME=MODEL, not \"%s\"", text);
    }

    char *name = memory_copy(text, equals ? (size_t)(equals - text) : strlen(text));
    if (find(models, name)) {
        error_set(error, ERROR_BAD_INPUT, "two models have the name \"%s\"", name);
        free(name);
        return false;
    }

    char *location = path_resolve_model(given, folder);
    models->items =
        memory_grow(models->items, &models->capacity, models->count + 1, sizeof *models->items);
    struct served_model *model = &models->items[models->count++];
    *model = (struct served_model){name, path_settle_model(location), .listed = time(NULL)};
    free(location);

    model_roots_allow(roots, model->location);
    return open_model(model, roots, error);
}

void served_models_free(struct served_models *models)
{
    for (size_t i = 0; i < models->count; i++) {
        free(models->items[i].name);
        free(models->items[i].location);
        job_models_close(models->items[i].files);
        job_plan_free(models->items[i].plan);
        sheaf__job_header__free_unpacked(models->items[i].header, NULL);
    }
    free(models->items);
    *models = (struct served_models){0};
}

const struct served_model *served_models_find(const struct served_models *models, const char *name,
                                              struct error *error)
{
    if (!name && models->count == 1) {
        return &models->items[0];
    }
    const struct served_model *model = name ? find(models, name) : NULL;
    if (model) {
        return model;
    }

    struct buffer known = {0};
    for (size_t i = 0; i < models->count; i++) {
        buffer_append_format(&known, "%s%s", i > 0 ? ", " : "", models->items[i].name);
    }
    if (name) {
        error_set(error, ERROR_BAD_INPUT, "there is no model \"%.200s\"; the server has %s", name,
                  buffer_string(&known));
    } else {
        error_set(error, ERROR_BAD_INPUT, "the request names no model; the server has %s",
                  buffer_string(&known));
    }
    buffer_free(&known);
    return NULL;
}

bool served_models_check_row(const Sheaf__Row *row, struct error *error)
{
    json_t *overrides = row_settings(row);
    bool ok = true;
    for (enum lane_model role = 0; ok && role < LANE_MODEL_COUNT; role++) {
        const char *setting = model_roles_setting(role);
        ok = !json_object_get(overrides, setting) ||
             error_set(error, ERROR_BAD_SETTING,
                       "%s cannot be given over HTTP, where a request chooses only its model",
                       setting);
    }
    json_decref(overrides);
    return ok;
}

bool served_models_check_unmarked(const Sheaf__Row *row, struct error *error)
{
    return !row_overrides(row, "watermark") ||
           error_set(error, ERROR_BAD_SETTING,
                     "watermark cannot be given over HTTP; the keys are for submitted jobs");
}
