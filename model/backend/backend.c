#include "model/backend/backend.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "model/backend/cpu/cpu.h"
#include "model/backend/cuda/cuda.h"

static const struct backend_kind *const backends[] = {
    &backend_native, &backend_native_int8, &backend_openblas, &backend_cuda_f32, &backend_cuda_bf16,
};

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
        error_set(error, ERROR_BAD_INPUT, "unknown backend \"%s\"; use native, openblas or cuda",
                  name);
    }
    buffer_free(&offered);
    return NULL;
}
