#include "model/files/gguf/choice.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "model/files/gguf/file_names.h"

/* Projectors for images, statistics for quantising, and heads that draft. */
static const char *const companions[] = {"*mmproj*", "*imatrix.gguf", "imatrix*",
                                         "mtp-*",    "eagle3-*",      "dflash-*"};

/* Repositories that have both X-Q4_K_M and X-UD-Q4_K_M mean the first by Q4_K_M. */
static const char variant_prefix[] = "UD-";

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

static bool is_model(const char *path)
{
    const char *name = base_name(path);
    bool is_so = gguf_is_name(name) && name[0] != '.';
    for (size_t i = 0; is_so && i < ARRAY_LENGTH(companions); i++) {
        is_so = fnmatch(companions[i], name, FNM_CASEFOLD) != 0;
    }
    return is_so;
}

/* An object from each model's path, without numbers and extension, to one of its files. A model
 * that is there both whole and split is taken whole. */
static json_t *find_models(const json_t *files)
{
    json_t *models = json_object();
    for (size_t i = 0; i < json_array_size(files); i++) {
        json_t *file = json_array_get(files, i);
        const char *path = json_string_value(file);
        if (!is_model(path)) {
            continue;
        }

        struct gguf_name name = gguf_name_parse(path);
        if (name.part_count == 0 || json_object_getn(models, path, name.stem_length) == NULL) {
            json_object_setn_nocheck(models, path, name.stem_length, file);
        }
    }
    return models;
}

bool gguf_choice_is_needed(const json_t *files)
{
    bool has_model = false;
    bool has_safetensors = false;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *path = json_string_value(json_array_get(files, i));
        has_model |= is_model(path);
        has_safetensors |= fnmatch("*.safetensors*", path, FNM_PATHNAME) == 0;
    }
    return has_model && !has_safetensors;
}

static bool has_tag(const char *path, const char *tag)
{
    for (const char *at = strcasestr(path, tag); at != NULL; at = strcasestr(at + 1, tag)) {
        bool starts_word = at == path || strchr("-._/", at[-1]) != NULL;
        char next = at[strlen(tag)];
        if (starts_word && (next == '\0' || next == '-' || next == '.')) {
            return true;
        }
    }
    return false;
}

/* How well a tag names a model, or 0. */
static int rate(const char *stem, const char *path, const char *tag)
{
    if (strcasecmp(stem, tag) == 0 || strcasecmp(path, tag) == 0) {
        return 3;
    }

    char *variant = memory_format("%s%s", variant_prefix, tag);
    int rating = has_tag(path, variant) ? 1 : has_tag(path, tag) * 2;
    free(variant);
    return rating;
}

/* Those of the models that the tag names best. */
static json_t *find_best(json_t *models, const char *tag)
{
    json_t *best = json_object();
    int best_rating = 1;

    const char *stem = NULL;
    json_t *file = NULL;
    json_object_foreach (models, stem, file) {
        int rating = tag != NULL ? rate(stem, json_string_value(file), tag) : 1;
        if (rating > best_rating) {
            json_object_clear(best);
            best_rating = rating;
        }
        if (rating == best_rating) {
            json_object_set_nocheck(best, stem, file);
        }
    }
    return best;
}

/* The type at the end of a model's name, if that is enough to choose it; or else all of it. */
static const char *short_tag(json_t *models, const char *stem)
{
    const char *name = base_name(stem);
    const char *tag = name + size_min(gguf_name_model_length(name) + 1, strlen(name));
    json_t *best = *tag != '\0' ? find_best(models, tag) : NULL;
    bool is_enough = json_object_size(best) == 1 && json_object_get(best, stem) != NULL;
    json_decref(best);
    return is_enough ? tag : stem;
}

/* It stops where no message has room for more. */
static char *list_models(json_t *listed, json_t *all, bool as_tags)
{
    struct buffer list = {0};
    const char *stem = NULL;
    json_t *file = NULL;
    json_object_foreach (listed, stem, file) {
        if (list.size < ERROR_MESSAGE_BYTES) {
            buffer_append_format(&list, "%s%s", list.size > 0 ? ", " : "",
                                 as_tags ? short_tag(all, stem) : json_string_value(file));
        }
    }
    return buffer_take(&list);
}

char *gguf_choice_list(const json_t *files)
{
    json_t *models = find_models(files);
    char *list = list_models(models, models, true);
    json_decref(models);
    return list;
}

static void explain(json_t *models, json_t *best, const char *tag, struct error *error)
{
    bool is_ambiguous = json_object_size(best) > 0;
    char *list = list_models(is_ambiguous ? best : models, models, tag != NULL);
    if (json_object_size(models) == 0) {
        error_set(error, ERROR_BAD_INPUT, "it has no GGUF model");
    } else if (tag == NULL) {
        error_set(error, ERROR_BAD_INPUT, "it has several GGUF models; name one of the files %s",
                  list);
    } else {
        error_set(error, ERROR_BAD_INPUT, "it has %s \"%s\"; choose one of %s",
                  is_ambiguous ? "several GGUF models with" : "no GGUF model", tag, list);
    }
    free(list);
}

char *gguf_choose(const json_t *files, const char *tag, struct error *error)
{
    json_t *models = find_models(files);
    json_t *best = find_best(models, tag);

    char *path = NULL;
    if (json_object_size(best) == 1) {
        path =
            memory_copy_string(json_string_value(json_object_iter_value(json_object_iter(best))));
    } else {
        explain(models, best, tag, error);
    }
    json_decref(best);
    json_decref(models);
    return path;
}
