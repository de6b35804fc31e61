#include "model/backend/cuda/library.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

static const char file_name[] = "libsheaf-cuda.so";

static char *find_module(struct error *error)
{
    const char *named = getenv("SHEAF_CUDA_MODULE");
    if (named != NULL && *named != '\0') {
        return memory_copy_string(named);
    }

    char *program = realpath("/proc/self/exe", NULL);
    if (program == NULL) {
        error_set_errno(error, "finding this program's folder");
        return NULL;
    }

    const char *folder = dirname(program);
    char *path = memory_format("%s/%s", folder, file_name);
    if (access(path, F_OK) != 0) {
        free(path);
        path = memory_format("%s/%s/%s", folder, SHEAF_MODULES_FROM_PROGRAM, file_name);
    }
    if (access(path, F_OK) != 0) {
        error_set(error, ERROR_SYSTEM,
                  "the cuda backend needs %s, which is neither in %s nor in %s from there; "
                  "build it with `cmake --build build` where CUDA is installed",
                  file_name, folder, SHEAF_MODULES_FROM_PROGRAM);
        free(path);
        path = NULL;
    }
    free(program);
    return path;
}

const struct cuda_module *cuda_library_load(struct error *error)
{
    char *path = find_module(error);
    if (path == NULL) {
        return NULL;
    }

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct cuda_module *module = library != NULL ? dlsym(library, "sheaf_cuda_module") : NULL;
    if (module == NULL) {
        error_set(error, ERROR_SYSTEM, "the cuda backend cannot load %s: %s", path, dlerror());
    } else if (strcmp(module->version, SHEAF_VERSION) != 0) {
        error_set(error, ERROR_SYSTEM, "%s belongs to sheaf %s, and this is %s", path,
                  module->version, SHEAF_VERSION);
        module = NULL;
    }
    free(path);
    return module;
}
