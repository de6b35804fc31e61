#include "job/path.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "model/files/origin.h"

char *path_folder_of(const char *file)
{
    const char *slash = strrchr(file, '/');
    return slash ? memory_copy(file, (size_t)(slash - file)) : NULL;
}

char *path_folder_of_prompts(const char *prompts)
{
    return file_is_folder(prompts) ? memory_copy_string(prompts) : path_folder_of(prompts);
}

char *path_working_folder(void)
{
    char *folder = getcwd(NULL, 0);
    if (folder && !utf8_is_valid(folder, strlen(folder))) {
        free(folder);
        return NULL;
    }
    return folder;
}

char *path_resolve(const char *path, const char *folder)
{
    const char *home = getenv("HOME");
    if (home && strncmp(path, "~/", 2) == 0) {
        return memory_format("%s%s", home, path + 1);
    }
    if (folder && path[0] != '/') {
        return memory_format("%s/%s", folder, path);
    }
    return memory_copy_string(path);
}

bool path_is_file(const char *name, const char *folder)
{
    char *path = path_resolve(name, folder);
    bool exists = file_exists(path) && !file_is_folder(path);
    free(path);
    return exists;
}

char *path_resolve_model(const char *name, const char *folder)
{
    char *path = path_resolve(name, folder);
    if (origin_is_local(path)) {
        return path;
    }

    char *on_hub = hub_name_of_address(name);
    if (!on_hub && !hub_is_name(name)) {
        return path;
    }
    free(path);
    return on_hub ? on_hub : memory_copy_string(name);
}

bool path_check_model(const char *name, const char *folder, struct error *error)
{
    char *path = path_resolve(name, folder);
    bool is_clear = origin_is_local(path) || !hub_is_name(name) || !origin_is_local(name);
    if (!is_clear) {
        error_set(error, ERROR_BAD_INPUT,
                  "%s is in the working folder, but a path starts from the file that gives it, and "
                  "there is no folder %s",
                  name, path);
    }
    free(path);
    return is_clear;
}

/* A link to the file is kept, since its name and its folder lead to the other parts. */
static char *settle_file(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *folder = slash ? memory_copy(path, (size_t)(slash + 1 - path)) : memory_copy_string(".");
    char *absolute = realpath(folder, NULL);
    char *settled = absolute ? path_resolve(slash ? slash + 1 : path, absolute) : NULL;
    free(absolute);
    free(folder);
    return settled;
}

char *path_settle_model(const char *location)
{
    char *absolute = NULL;
    if (file_is_folder(location)) {
        absolute = realpath(location, NULL);
    } else if (origin_is_local(location)) {
        absolute = settle_file(location);
    }
    return absolute ? absolute : memory_copy_string(location);
}
