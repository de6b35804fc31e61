#include "model/files/gguf/types.h"

#include <inttypes.h>

#include "base/memory.h"

static const struct {
    const char *name;
    enum tensor_type type;
} types[] = {
    [0] = {"F32", TENSOR_F32},
    [1] = {"F16", TENSOR_F16},
    [30] = {"BF16", TENSOR_BF16},
};

bool gguf_type_apply(uint32_t number, struct tensor *tensor, struct error *error)
{
    if (number >= ARRAY_LENGTH(types) || types[number].name == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "Sheaf does not know type %" PRIu32, number);
    }

    tensor->type = types[number].type;
    tensor->type_name = types[number].name;
    tensor->element_bytes = tensor_type_bytes(tensor->type);
    return true;
}

uint64_t gguf_type_bytes(const struct tensor *tensor, size_t element_count)
{
    return element_count * tensor->element_bytes;
}
