#include "model/files/origin.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "model/files/gguf/choice.h"
#include "model/files/gguf/file_names.h"
#include "model/files/listing.h"

enum {
    JSON_LIMIT_BYTES = 1 << 26
};

bool origin_is_local(const char *name)
{
    return file_is_folder(name) || gguf_is_file(name);
}

static bool open_folder(struct origin *origin, struct error *error)
{
    json_t *files = listing_of_folder(origin->folder, 0);
    bool is_gguf = gguf_choice_is_needed(files);
    origin->gguf_file = is_gguf ? gguf_choose(files, NULL, error) : NULL;
    json_decref(files);
    return !is_gguf || origin->gguf_file != NULL;
}

static void open_file(struct origin *origin, const char *path)
{
    const char *slash = strrchr(path, '/');
    origin->own_folder =
        slash != NULL ? memory_copy(path, (size_t)(slash - path)) : memory_copy_string(".");
    origin->folder = origin->own_folder;
    origin->gguf_file = memory_copy_string(slash != NULL ? slash + 1 : path);
}

static bool open_repository(struct origin *origin, const char *name,
                            const struct hub_options *options, struct error *error)
{
    origin->repo = hub_open(name, options, error);
    if (origin->repo == NULL) {
        return false;
    }

    origin->folder = hub_folder(origin->repo);
    const char *tag = hub_tag(origin->repo);
    if (tag == NULL) {
        return true;
    }

    json_t *files = hub_list(origin->repo, true, error);
    origin->gguf_file = files != NULL ? gguf_choose(files, tag, error) : NULL;
    json_decref(files);
    return origin->gguf_file != NULL;
}

bool origin_open(struct origin *origin, const char *name, const struct hub_options *options,
                 struct error *error)
{
    *origin = (struct origin){.folder = name};
    if (file_is_folder(name)) {
        return open_folder(origin, error);
    }
    if (gguf_is_file(name)) {
        open_file(origin, name);
        return true;
    }

    if (file_exists(name)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "this is a file, but not GGUF; name the folder that holds it");
    }
    if (strstr(name, "://") != NULL) {
        return error_set(error, ERROR_BAD_INPUT,
                         "this address is not that of a repository or a GGUF file on the hub; "
                         "download the model, and name its folder or file");
    }
    if (!hub_is_name(name)) {
        return error_set(error, ERROR_BAD_INPUT, "no such %s",
                         gguf_is_name(name) ? "file" : "folder");
    }
    return open_repository(origin, name, options, error);
}

bool origin_suggest_gguf(const struct origin *origin, struct error *error)
{
    if (origin->repo == NULL || hub_tag(origin->repo) != NULL ||
        origin_has(origin, "model.safetensors") || error->code != ERROR_BAD_INPUT) {
        return false;
    }

    struct error ignored;
    json_t *files = hub_list(origin->repo, false, &ignored);
    bool has_only_gguf = gguf_choice_is_needed(files);
    if (has_only_gguf) {
        char *list = gguf_choice_list(files);
        error_set(error, ERROR_BAD_INPUT,
                  "its models are GGUF files; after its name, put a colon and one of %s", list);
        free(list);
    }
    json_decref(files);
    return has_only_gguf;
}

static bool has_model_file(const char *folder)
{
    json_t *files = listing_of_folder(folder, 0);
    bool has_one = false;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *file = json_string_value(json_array_get(files, i));
        has_one |= gguf_is_name(file) || fnmatch("*.safetensors", file, 0) == 0;
    }
    json_decref(files);
    return has_one;
}

void origin_suggest_subfolders(const struct origin *origin, struct error *error)
{
    if (origin->repo != NULL || origin->gguf_file != NULL || origin_has(origin, "config.json") ||
        origin_has(origin, "adapter_config.json") || has_model_file(origin->folder)) {
        return;
    }

    json_t *files = listing_of_folder(origin->folder, 1);
    struct buffer list = {0};
    for (size_t i = 0; i < json_array_size(files) && list.size < ERROR_MESSAGE_BYTES; i++) {
        const char *path = json_string_value(json_array_get(files, i));
        const char *file = strchrnul(path, '/');
        bool is_config =
            strcmp(file, "/config.json") == 0 || strcmp(file, "/adapter_config.json") == 0;
        if (is_config || (gguf_is_name(file) && gguf_name_parse(file).part == 1)) {
            int length = is_config ? (int)(file - path) : (int)strlen(path);
            buffer_append_format(&list, "%s%.*s", list.size > 0 ? ", " : "", length, path);
        }
    }

    if (list.size > 0) {
        error_set(error, ERROR_BAD_INPUT,
                  "it is no model or adapter itself; name one of those inside it: %s", list.data);
    }
    buffer_free(&list);
    json_decref(files);
}

void origin_close(struct origin *origin)
{
    hub_close(origin->repo);
    free(origin->gguf_file);
    free(origin->own_folder);
}

bool origin_has(const struct origin *origin, const char *file)
{
    char *path = memory_format("%s/%s", origin->folder, file);
    struct stat status;
    bool is_there = lstat(path, &status) == 0;
    free(path);
    return is_there;
}

bool origin_fetch(const struct origin *origin, const char *file, bool required, struct error *error)
{
    return origin->repo == NULL || hub_fetch(origin->repo, file, required, error);
}

char *origin_require(const struct origin *origin, const char *file, struct error *error)
{
    if (!origin_fetch(origin, file, true, error)) {
        return NULL;
    }
    if (!origin_has(origin, file)) {
        error_set(error, ERROR_BAD_INPUT, "%s is missing", file);
        return NULL;
    }
    return memory_format("%s/%s", origin->folder, file);
}

bool origin_repair(const struct origin *origin, const char *file, struct error *error)
{
    return origin->repo != NULL && hub_repair(origin->repo, file, error);
}

json_t *origin_require_json(const struct origin *origin, const char *file, size_t flags,
                            struct error *error)
{
    char *path = origin_require(origin, file, error);
    json_t *value = path != NULL ? json_read_file(path, JSON_LIMIT_BYTES, flags, error) : NULL;
    if (path != NULL && value == NULL && origin_repair(origin, file, error)) {
        value = json_read_file(path, JSON_LIMIT_BYTES, flags, error);
    }

    free(path);
    return value;
}
