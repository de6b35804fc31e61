#include "model/backend/registry.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "model/backend/cpu/native.h"

extern const struct backend_kind backend_native_int8;
extern const struct backend_kind backend_openblas;
extern const struct backend_kind backend_cuda_f32;
extern const struct backend_kind backend_cuda_bf16;

/* A backend's precisions must be neighbours. */
static const struct backend_kind *const backends[] = {
    &backend_native, &backend_native_int8, &backend_openblas, &backend_cuda_f32, &backend_cuda_bf16,
};

const char *backend_name_at(size_t index)
{
    for (size_t i = 0; i < ARRAY_LENGTH(backends); i++) {
        bool is_new = i == 0 || strcmp(backends[i]->name, backends[i - 1]->name) != 0;
        if (is_new && index-- == 0) {
            return backends[i]->name;
        }
    }
    return NULL;
}

const struct backend_kind *backend_find(const char *name, const char *precision,
                                        struct error *error)
{
    struct buffer offered = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(backends); i++) {
        if (strcmp(name, backends[i]->name) != 0) {
            continue;
        }
        if (strcmp(precision, backends[i]->precision) == 0) {
            buffer_free(&offered);
            return backends[i];
        }
        buffer_append_format(&offered, "%s%s", offered.size > 0 ? " or " : "",
                             backends[i]->precision);
    }

    if (offered.size > 0) {
        error_set(error, ERROR_BAD_INPUT, "the %s backend has no precision \"%s\"; use %s", name,
                  precision, offered.data);
    } else {
        for (size_t i = 0; backend_name_at(i) != NULL; i++) {
            const char *separator = backend_name_at(i + 1) != NULL ? ", " : " or ";
            buffer_append_format(&offered, "%s%s", i > 0 ? separator : "", backend_name_at(i));
        }
        error_set(error, ERROR_BAD_INPUT, "unknown backend \"%s\"; use %s", name, offered.data);
    }
    buffer_free(&offered);
    return NULL;
}
