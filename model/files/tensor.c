#include "model/files/tensor.h"

#include <assert.h>
#include <string.h>

#include "base/file.h"
#include "base/half.h"

bool tensor_read(const struct tensor *tensor, size_t first, size_t count, void *out,
                 struct error *error)
{
    assert(first <= tensor->element_count && count <= tensor->element_count - first);

    uint64_t offset_bytes = tensor->offset_bytes + first * tensor->element_bytes;
    return file_read_at(tensor->descriptor, tensor->path, offset_bytes,
                        count * tensor->element_bytes, out, error);
}

bool tensor_read_floats(const struct tensor *tensor, size_t first, size_t count, float *out,
                        struct error *error)
{
    if (tensor->type == TENSOR_F32) {
        return tensor_read(tensor, first, count, out, error);
    }
    if (tensor->type == TENSOR_OTHER) {
        return error_set(error, ERROR_BAD_INPUT, "tensor %s is %s; expected F32, F16 or BF16",
                         tensor->name, tensor->type_name);
    }

    /* Read into the second half of `out`: widening from the front never overtakes the source. */
    char *narrow = (char *)out + count * sizeof(uint16_t);
    if (!tensor_read(tensor, first, count, narrow, error)) {
        return false;
    }

    for (size_t i = 0; i < count; i++) {
        uint16_t bits = 0;
        memcpy(&bits, narrow + i * sizeof bits, sizeof bits);
        out[i] = tensor->type == TENSOR_F16 ? half_widen_f16(bits) : half_widen_bf16(bits);
    }
    return true;
}
