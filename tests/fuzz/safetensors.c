/* The input is a safetensors file. If it starts with a brace it is one without the length, which
 * is then that of its first line, so that a mutation of the header need not mend it. */
#include "model/files/safetensors.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "tests/fuzz/support/harness.h"

static void read_tensor(const struct tensor *tensor, size_t file_bytes)
{
    size_t count = tensor->element_count;
    assert(count <= file_bytes);

    struct error error;
    void *stored = memory_allocate(count, tensor->element_bytes);
    float *widened = memory_allocate(count, sizeof *widened);
    fuzz_require(tensor_read(tensor, 0, count, stored, &error), &error);
    bool has_floats = tensor_read_floats(tensor, 0, count, widened, &error);
    assert(has_floats == (tensor->type != TENSOR_OTHER));
    free(widened);
    free(stored);
}

bool fuzz_input(const char *bytes, size_t size, struct error *error)
{
    struct buffer contents = {0};
    const char *line_end = memchr(bytes, '\n', size);
    if (line_end && bytes[0] == '{') {
        uint64_t header_bytes = (uint64_t)(line_end + 1 - bytes);
        buffer_append(&contents, &header_bytes, sizeof header_bytes);
    }
    buffer_append(&contents, bytes, size);
    fuzz_write("input", buffer_string(&contents), contents.size);
    buffer_free(&contents);

    struct safetensors *file = safetensors_open("input", error);
    if (!file) {
        return false;
    }
    for (size_t i = 0; i < file->tensor_count; i++) {
        assert(safetensors_find(file, file->tensors[i].name) == &file->tensors[i]);
        read_tensor(&file->tensors[i], size);
    }
    safetensors_close(file);
    return true;
}
