#include "results/report/jobs/description.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "job/models/sealed_model.h"
#include "job/variant.h"

static json_t *repaired_string(const char *text, size_t size)
{
    struct buffer valid = {0};
    utf8_append_repaired(&valid, text, size);
    json_t *string = json_string(buffer_string(&valid));
    buffer_free(&valid);
    return string;
}

static json_t *last_parts(const char *path, size_t count)
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/') {
        end--;
    }

    size_t start = end;
    for (size_t slashes = 0; start > 0; start--) {
        if (path[start - 1] == '/' && ++slashes == count) {
            break;
        }
    }
    return repaired_string(path + start, end - start);
}

/* The place of the first value that equals an earlier one, or the array's size. */
static size_t find_repeat(const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        for (size_t j = 0; j < i; j++) {
            if (json_equal(json_array_get(array, i), json_array_get(array, j))) {
                return i;
            }
        }
    }
    return json_array_size(array);
}

json_t *description_name_jobs(const char *const *paths, size_t count, struct error *error)
{
    for (size_t parts = 1;; parts++) {
        json_t *names = json_array();
        for (size_t i = 0; i < count; i++) {
            json_array_append_new(names, last_parts(paths[i], parts));
        }

        size_t repeat = find_repeat(names);
        if (repeat == count) {
            return names;
        }
        json_decref(names);
        if (parts > strlen(paths[repeat])) {
            error_set(error, ERROR_BAD_INPUT, "%s is given twice", paths[repeat]);
            return NULL;
        }
    }
}

static json_t *model_of(const Sheaf__JobHeader *header)
{
    char *names = variant_list_models(header->seal);
    json_t *model = repaired_string(names, strlen(names));
    free(names);
    return model;
}

json_t *description_of_job(const Sheaf__JobHeader *header, json_t *name)
{
    const Sheaf__Totals *totals = header->totals;
    return json_pack("{s:O, s:o, s:s?, s:I, s:b}", "name", name, "model", model_of(header),
                     "digest", totals->digest, "rows", (json_int_t)header->seal->row_count,
                     "complete", totals->done == totals->total);
}

/* A job that sweeps its model has no one model. */
static void set_swept_models(const Sheaf__JobHeader *header, json_t *keys)
{
    json_t *models = json_array();
    for (size_t i = 0; i < header->n_points; i++) {
        const char *text = header->points[i]->swept_json;
        json_t *swept = text == NULL ? NULL : json_loads(text, JSON_ALLOW_NUL, NULL);
        json_t *model = json_object_get(swept, "model");
        if (model != NULL) {
            json_array_append(models, model);
            json_array_remove(models, find_repeat(models));
        }
        json_decref(swept);
    }

    if (json_array_size(models) > 0) {
        json_object_set(keys, "model", models);
    }
    json_decref(models);
}

json_t *description_of_keys(const Sheaf__JobHeader *header)
{
    const Sheaf__Seal *seal = header->seal;
    json_t *keys = json_pack("{s:o}", "model", model_of(header));
    if (header->job_json != NULL) {
        json_object_update_new(keys, json_loads(header->job_json, JSON_ALLOW_NUL, NULL));
    }
    json_object_del(keys, "out");
    set_swept_models(header, keys);

    /* A job may have left the first two to their defaults. */
    json_object_update_new(keys,
                           json_pack("{s:s?, s:s?, s:s?, s:s?}", "backend", seal->numerics->backend,
                                     "precision", seal->numerics->precision, "model_fingerprint",
                                     sealed_model_of_job(seal)->fingerprint, "sheaf_version",
                                     header->sheaf_version));
    return keys;
}

static void add_if_different(const json_t *keys, const char *key, json_t *out)
{
    json_t *values = json_array();
    bool differs = false;
    for (size_t i = 0; i < json_array_size(keys); i++) {
        json_t *value = json_object_get(json_array_get(keys, i), key);
        json_array_append(values, value == NULL ? json_null() : value);
        differs |= !json_equal(json_array_get(values, 0), json_array_get(values, i));
    }

    if (differs) {
        json_object_set(out, key, values);
    }
    json_decref(values);
}

void description_find_differences(const json_t *keys, json_t *out)
{
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach (json_array_get(keys, i), key, value) {
            add_if_different(keys, key, out);
        }
    }

    /* It is news only of models with one name. */
    if (json_object_get(out, "model") != NULL) {
        json_object_del(out, "model_fingerprint");
    }
}
