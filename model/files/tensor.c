#include "model/files/tensor.h"

#include <assert.h>
#include <string.h>

#include "base/file.h"
#include "base/half.h"

enum {
    WIDENED_AT_ONCE = 64
};

bool tensor_read(const struct tensor *tensor, size_t first, size_t count, void *out,
                 struct error *error)
{
    assert(first <= tensor->element_count && count <= tensor->element_count - first);

    uint64_t offset_bytes = tensor->offset_bytes + first * tensor->element_bytes;
    return file_read_at(tensor->descriptor, tensor->path, offset_bytes,
                        count * tensor->element_bytes, out, error);
}

/* With a constant count and a copy that cannot overlap `out`, the compiler uses vectors. */
static inline void widen(enum tensor_type type, const char *narrow, size_t count, float *out)
{
    uint16_t bits[WIDENED_AT_ONCE];
    memcpy(bits, narrow, count * sizeof *bits);

    if (type == TENSOR_F16) {
        for (size_t i = 0; i < count; i++) {
            out[i] = half_widen_f16(bits[i]);
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            out[i] = half_widen_bf16(bits[i]);
        }
    }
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

    size_t first_left = count - count % WIDENED_AT_ONCE;
    for (size_t i = 0; i < first_left; i += WIDENED_AT_ONCE) {
        widen(tensor->type, narrow + i * sizeof(uint16_t), WIDENED_AT_ONCE, out + i);
    }
    widen(tensor->type, narrow + first_left * sizeof(uint16_t), count - first_left,
          out + first_left);
    return true;
}
