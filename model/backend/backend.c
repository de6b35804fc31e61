#include "model/backend/backend.h"

#include <string.h>

#include "base/memory.h"
#include "model/backend/cpu/cpu.h"

static const struct backend_kind *const backends[] = {
    &backend_native,
    &backend_openblas,
};

const struct backend_kind *backend_find(const char *name, const char *precision,
                                        struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(backends); i++) {
        if (strcmp(name, backends[i]->name) != 0) {
            continue;
        }
        if (strcmp(precision, "f32") != 0) {
            error_set(error, ERROR_BAD_INPUT, "the %s backend has no precision \"%s\"; use f32",
                      name, precision);
            return NULL;
        }
        return backends[i];
    }

    error_set(error, ERROR_BAD_INPUT, "unknown backend \"%s\"; use native or openblas", name);
    return NULL;
}
