#include "model/files/tensor.h"

#include <assert.h>
#include <string.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/half.h"

enum {
    WIDENED_AT_ONCE = 64
};

struct tensor tensor_select(const struct tensor *whole, struct row_selector rows)
{
    assert(whole->run_elements == 0 && whole->shape[0] % rows.period == 0);
    assert(rows.first + rows.run <= rows.period);
    size_t row_elements = whole->element_count / whole->shape[0];

    struct tensor selection = *whole;
    selection.shape[0] = whole->shape[0] / rows.period * rows.run;
    selection.element_count = selection.shape[0] * row_elements;
    selection.offset_bytes += rows.first * row_elements * whole->element_bytes;
    selection.run_elements = rows.run * row_elements;
    selection.period_elements = rows.period * row_elements;
    return selection;
}

bool tensor_read(const struct tensor *tensor, size_t first, size_t count, void *out,
                 struct error *error)
{
    assert(first <= tensor->element_count && count <= tensor->element_count - first);

    size_t run = tensor->run_elements > 0 ? tensor->run_elements : tensor->element_count;
    size_t element_bytes = tensor->element_bytes;

    for (size_t done = 0; done < count;) {
        size_t index = first + done;
        size_t piece = size_min(count - done, run - index % run);
        size_t stored = index / run * tensor->period_elements + index % run;
        if (!file_read_at(tensor->descriptor, tensor->path,
                          tensor->offset_bytes + stored * element_bytes, piece * element_bytes,
                          (char *)out + done * element_bytes, error)) {
            return false;
        }
        done += piece;
    }
    return true;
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
