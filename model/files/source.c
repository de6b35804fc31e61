#include "model/files/source.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"

enum {
    JSON_LIMIT_BYTES = 1 << 26
};

bool source_open(struct source *source, const char *name, const struct hub_options *options,
                 struct error *error)
{
    *source = (struct source){.folder = name};
    if (file_is_folder(name)) {
        return true;
    }
    if (file_exists(name)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "this is a file; name the folder that holds config.json and the weights");
    }
    if (!hub_is_name(name)) {
        return error_set(error, ERROR_BAD_INPUT, "no such folder");
    }

    source->repo = hub_open(name, options, error);
    if (source->repo == NULL) {
        return false;
    }
    source->folder = hub_folder(source->repo);
    return true;
}

void source_close(struct source *source)
{
    hub_close(source->repo);
}

bool source_has(const struct source *source, const char *file)
{
    char *path = memory_format("%s/%s", source->folder, file);
    bool exists = file_exists(path);
    free(path);
    return exists;
}

bool source_fetch(const struct source *source, const char *file, bool required, struct error *error)
{
    return source->repo == NULL || hub_fetch(source->repo, file, required, error);
}

char *source_require(const struct source *source, const char *file, struct error *error)
{
    if (!source_fetch(source, file, true, error)) {
        return NULL;
    }
    if (!source_has(source, file)) {
        error_set(error, ERROR_BAD_INPUT, "%s is missing", file);
        return NULL;
    }
    return memory_format("%s/%s", source->folder, file);
}

json_t *source_require_json(const struct source *source, const char *file, size_t flags,
                            struct error *error)
{
    char *path = source_require(source, file, error);
    json_t *value = path != NULL ? json_read_file(path, JSON_LIMIT_BYTES, flags, error) : NULL;
    free(path);
    return value;
}
