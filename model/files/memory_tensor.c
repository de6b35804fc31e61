#include "model/files/memory_tensor.h"

#include <sys/mman.h>
#include <unistd.h>

bool memory_tensor_open(enum tensor_type type, size_t rows, size_t columns, const void *elements,
                        struct tensor *out, struct error *error)
{
    *out = (struct tensor){
        .type = type,
        .element_bytes = tensor_type_bytes(type),
        .rank = 2,
        .shape = {rows, columns},
        .element_count = rows * columns,
        .path = "a tensor in memory",
        .descriptor = memfd_create("tensor", MFD_CLOEXEC),
    };

    size_t size = out->element_count * out->element_bytes;
    if (out->descriptor < 0 || write(out->descriptor, elements, size) != (ssize_t)size) {
        return error_set_errno(error, "making %s", out->path);
    }
    return true;
}

void memory_tensor_close(struct tensor *tensor)
{
    if (tensor->descriptor >= 0) {
        close(tensor->descriptor);
    }
}
