#include "job/models/model_roots.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "job/path.h"
#include "model/files/origin.h"

bool model_roots_add(struct model_roots *roots, const char *folder, struct error *error)
{
    char *resolved = file_is_folder(folder) ? realpath(folder, NULL) : NULL;
    if (!resolved) {
        return error_set(error, ERROR_BAD_INPUT, "the model root %s is not a folder", folder);
    }

    model_roots_allow(roots, resolved);
    free(resolved);
    return true;
}

void model_roots_allow(struct model_roots *roots, const char *location)
{
    /* A hub name needs no root. */
    if (location[0] == '/') {
        roots->folders =
            memory_grow(roots->folders, &roots->capacity, roots->count + 1, sizeof(char *));
        roots->folders[roots->count++] = memory_copy_string(location);
    }
}

void model_roots_free(struct model_roots *roots)
{
    for (size_t i = 0; i < roots->count; i++) {
        free(roots->folders[i]);
    }
    free(roots->folders);
    *roots = (struct model_roots){0};
}

/* Resolves as much of the path as exists, so that a mistyped name inside a root is reported as
 * missing, and one outside as outside. NULL if none of it does. */
static char *resolve_existing_part(const char *path)
{
    char *part = memory_copy_string(path);
    char *resolved = NULL;
    while (part && !(resolved = realpath(part, NULL))) {
        char *parent = path_folder_of(part);
        free(part);
        part = parent;
    }
    free(part);
    return resolved;
}

static bool lies_inside(const char *path, const char *root)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    return strncmp(path, root, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

bool model_roots_check(const struct model_roots *roots, const char *name, struct error *error)
{
    /* Where a folder has the form of a hub name, it is the folder that would be opened. */
    if (!roots || (hub_is_name(name) && !origin_is_local(name))) {
        return true;
    }

    /* As with the files in a model's folder, a GGUF file may itself be a link to anywhere. */
    char *resolved = NULL;
    if (strlen(name) < PATH_MAX) {
        resolved = origin_is_local(name) ? path_settle_model(name) : resolve_existing_part(name);
    }
    bool is_allowed = false;
    for (size_t i = 0; resolved && i < roots->count; i++) {
        is_allowed |= lies_inside(resolved, roots->folders[i]);
    }
    free(resolved);

    return is_allowed || error_set(error, ERROR_BAD_INPUT,
                                   "the model folder %s is outside every --model-root", name);
}

static bool check_entries(const struct model_roots *roots, Sheaf__SealedModel *const *entries,
                          size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (entries[i]->name && !model_roots_check(roots, entries[i]->name, error)) {
            return false;
        }
    }
    return true;
}

bool model_roots_check_seal(const struct model_roots *roots, const Sheaf__Seal *seal,
                            struct error *error)
{
    if (!seal) {
        return true;
    }

    bool ok = check_entries(roots, seal->models, seal->n_models, error) &&
              check_entries(roots, seal->adapters, seal->n_adapters, error);
    for (size_t i = 0; ok && i < seal->n_variants; i++) {
        ok = model_roots_check_seal(roots, seal->variants[i], error);
    }
    return ok;
}
