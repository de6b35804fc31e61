#include "job/resume.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "decoding/settings/settings.h"
#include "job/format.h"
#include "job/models/model_roles.h"
#include "job/path.h"
#include "job/plugin/spec_plugin.h"
#include "job/points/variation.h"
#include "job/variant.h"

static const char stored_place[] = "the stored job";

static const char *const reading_keys[] = {
    "prompts",      "prompt",         "limit",    "prompts_format",  "encoding",  "template",
    "prompt_field", "messages_field", "id_field", "reference_field", "use_field",
};

/* Keys that exclude each other. If the command gives either, the stored job loses both. */
static const char *const alternatives[][2] = {
    {"prompts", "prompt"},
    {"template", "prompt_field"},
    {"template", "messages_field"},
    {"prompt_field", "messages_field"},
};

static bool has(const json_t *object, const char *key)
{
    return json_object_get(object, key) != NULL;
}

static json_t *keys_of(const Sheaf__JobHeader *header)
{
    return header->job_json ? json_loads(header->job_json, JSON_ALLOW_NUL, NULL) : NULL;
}

/* `prompts` is a name or an array of them. */
static bool has_name(const json_t *prompts, const char *name)
{
    for (size_t i = 0; i < json_array_size(prompts); i++) {
        if (has_name(json_array_get(prompts, i), name)) {
            return true;
        }
    }
    return json_is_string(prompts) && strcmp(json_string_value(prompts), name) == 0;
}

/* Leaves in `job` only what the command does not replace. */
static void drop_replaced(json_t *job, const struct job_spec *spec, const char *new_prompts)
{
    json_object_del(job, "out");

    /* A command that names its prompts and no limit means all of them. */
    new_prompts = new_prompts ? new_prompts : spec->prompts ? spec->prompts : spec->prompt;
    if (new_prompts) {
        json_object_del(job, "limit");
    }
    if (new_prompts && !has_name(json_object_get(job, "prompts"), new_prompts)) {
        json_object_del(job, "prompts_format");
        json_object_del(job, "encoding");
    }

    const char *key = NULL;
    json_t *axis = NULL;
    json_t *grid = json_object_get(json_object_get(spec->keys, "sweep"), "grid");
    json_object_foreach (grid, key, axis) {
        json_object_del(job, key);
    }
    if (job_spec_names(spec, "template")) {
        json_object_del(job, "prompt_field");
        json_object_del(job, "messages_field");
    }

    for (size_t i = 0; i < ARRAY_LENGTH(alternatives); i++) {
        if (has(spec->keys, alternatives[i][0]) || has(spec->keys, alternatives[i][1])) {
            json_object_del(job, alternatives[i][0]);
            json_object_del(job, alternatives[i][1]);
        }
    }
    if (spec->forbids_chat) {
        json_object_del(job, "system");
    }
    if (spec->system) {
        json_object_del(job, "chat");
    }
}

/* Where the stored job's relative prompt files are; NULL for the working folder, in which they are
 * also looked for if the job has been moved with them. */
static const char *prompts_folder(const Sheaf__JobHeader *stored)
{
    char *here = path_working_folder();
    const char *there = stored->working_folder;
    bool is_elsewhere = there && file_is_folder(there) && (!here || strcmp(here, there) != 0);
    free(here);
    return is_elsewhere ? there : NULL;
}

/* The seal describes it, so its file is not opened. */
static bool fill_plugin(struct job_spec *spec, const Sheaf__Seal *seal, const json_t *job,
                        struct error *error)
{
    const char *path = json_string_value(json_object_get(job, "plugin"));
    return spec->plugin || !seal->plugin ||
           spec_plugin_adopt(spec, seal->plugin, path ? path : seal->plugin->name, error);
}

static bool fill(struct job_spec *spec, const Sheaf__JobHeader *stored, const char *new_prompts,
                 struct error *error)
{
    json_t *job = keys_of(stored);

    /* The job's own `model` may be relative to an earlier working folder. */
    if (!job_has_variants(stored)) {
        json_object_set_new(job, "model", json_string(sealed_model_of_job(stored->seal)->name));
    }
    drop_replaced(job, spec, new_prompts);

    bool ok = fill_plugin(spec, stored->seal, job, error) || error_prefix(error, stored_place);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (job, key, value) {
        if (ok && !has(spec->keys, key) &&
            !(plugin_setting_find(spec->plugin, key) && job_spec_names(spec, key))) {
            const char *folder = strcmp(key, "prompts") == 0 ? prompts_folder(stored) : NULL;
            ok = job_spec_set(spec, key, value, folder, error) || error_prefix(error, stored_place);
            json_object_set_new(spec->places, key, json_string(stored_place));
        }
    }
    json_decref(job);
    return ok;
}

bool job_resume_fill(struct job_spec *spec, const Sheaf__JobHeader *stored,
                     struct job_overrides overrides, struct error *error)
{
    spec->is_version_1 = job_is_version_1(stored->seal);
    return fill(spec, stored, overrides.prompts, error);
}

static bool is_model_of(const Sheaf__JobHeader *stored, const char *model)
{
    char *location = path_resolve_model(model, NULL);
    char *name = path_settle_model(location);
    bool is_same = strcmp(name, sealed_model_of_job(stored->seal)->name) == 0;
    free(name);
    free(location);
    return is_same;
}

bool job_resume_fill_edit(struct job_spec *spec, const Sheaf__JobHeader *stored,
                          struct job_overrides overrides, struct error *error)
{
    const char *model = overrides.model ? overrides.model : spec->model;
    bool names_model = model || overrides.sweeps_model || job_spec_names(spec, "model");
    spec->is_version_1 =
        job_is_version_1(stored->seal) && (model ? is_model_of(stored, model) : !names_model);

    bool is_whole = names_model && (overrides.prompts || spec->prompts || spec->prompt);
    return is_whole || fill(spec, stored, overrides.prompts, error);
}

bool job_resume_filled(const struct job_spec *spec, const char *key)
{
    const char *place = json_string_value(json_object_get(spec->places, key));
    return (has(spec->keys, key) || has(spec->settings, key)) && place &&
           strcmp(place, stored_place) == 0;
}

static bool has_new_template(const struct job_spec *spec, const Sheaf__JobHeader *stored)
{
    struct error ignored;
    struct variation variation;
    variation_read(spec, &variation, &ignored);
    for (size_t i = 0; i < stored->n_points; i++) {
        if (stored->points[i]->template_text) {
            json_object_del(variation.templates, stored->points[i]->template_text);
        }
    }

    bool has_new = json_object_size(variation.templates) > 0;
    variation_free(&variation);
    return has_new;
}

bool job_resume_reads_prompts(const struct job_spec *spec, const Sheaf__JobHeader *stored)
{
    for (size_t i = 0; i < ARRAY_LENGTH(reading_keys); i++) {
        if (has(spec->keys, reading_keys[i]) && !job_resume_filled(spec, reading_keys[i])) {
            return true;
        }
    }
    return has_new_template(spec, stored);
}

void job_resume_describe_reading(const Sheaf__JobHeader *was, const Sheaf__JobHeader *now,
                                 struct buffer *phrases)
{
    json_t *before = keys_of(was);
    json_t *after = keys_of(now);
    for (size_t i = 0; i < ARRAY_LENGTH(reading_keys); i++) {
        const char *key = reading_keys[i];
        bool is_same = has(before, key)
                           ? json_equal(json_object_get(before, key), json_object_get(after, key))
                           : !has(after, key);
        if (!is_same) {
            buffer_append_format(phrases, "%s%s %s", phrases->size > 0 ? "; " : "", key,
                                 has(after, key) ? "is not what it was" : "is no longer given");
        }
    }
    json_decref(before);
    json_decref(after);
}
