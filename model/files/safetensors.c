#include "model/files/safetensors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"

enum {
    LENGTH_BYTES = 8,
    HEADER_LIMIT_BYTES = 100000000, /* the format's own limit */
};

static const struct {
    const char *name;
    size_t element_bytes;
    enum tensor_type type;
} types[] = {
    {"F32", 4, TENSOR_F32},   {"F16", 2, TENSOR_F16},       {"BF16", 2, TENSOR_BF16},
    {"F64", 8, TENSOR_OTHER}, {"F8_E4M3", 1, TENSOR_OTHER}, {"F8_E5M2", 1, TENSOR_OTHER},
    {"I64", 8, TENSOR_OTHER}, {"U64", 8, TENSOR_OTHER},     {"I32", 4, TENSOR_OTHER},
    {"U32", 4, TENSOR_OTHER}, {"I16", 2, TENSOR_OTHER},     {"U16", 2, TENSOR_OTHER},
    {"I8", 1, TENSOR_OTHER},  {"U8", 1, TENSOR_OTHER},      {"BOOL", 1, TENSOR_OTHER},
};

static bool parse_type(const char *name, struct tensor *tensor, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        if (strcmp(name, types[i].name) == 0) {
            tensor->type = types[i].type;
            tensor->type_name = types[i].name;
            tensor->element_bytes = types[i].element_bytes;
            return true;
        }
    }
    return error_set(error, ERROR_BAD_INPUT, "unknown dtype \"%s\"", name);
}

static bool parse_shape(const json_t *shape, struct tensor *tensor, struct error *error)
{
    tensor->rank = json_array_size(shape);
    if (!json_is_array(shape) || tensor->rank > TENSOR_MAX_RANK) {
        return error_set(error, ERROR_BAD_INPUT, "its shape must be a list of at most %d sizes",
                         TENSOR_MAX_RANK);
    }

    size_t size_bytes = tensor->element_bytes;
    for (size_t axis = 0; axis < tensor->rank; axis++) {
        const json_t *size = json_array_get(shape, axis);
        if (!json_is_integer(size) || json_integer_value(size) < 0 ||
            __builtin_mul_overflow(size_bytes, json_integer_value(size), &size_bytes)) {
            return error_set(error, ERROR_BAD_INPUT, "its shape holds an impossible size");
        }
        tensor->shape[axis] = (size_t)json_integer_value(size);
    }

    tensor->element_count = size_bytes / tensor->element_bytes;
    return true;
}

static size_t stored_bytes(const struct tensor *tensor)
{
    return tensor->element_count * tensor->element_bytes;
}

static bool parse_tensor(json_t *entry, uint64_t data_offset, struct tensor *tensor,
                         struct error *error)
{
    const char *type = NULL;
    json_t *shape = NULL;
    json_int_t begin = 0;
    json_int_t end = 0;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0) {
        return error_set(error, ERROR_BAD_INPUT, "expected a dtype, a shape and two data_offsets");
    }
    if (!parse_type(type, tensor, error) || !parse_shape(shape, tensor, error)) {
        return false;
    }

    if (begin < 0 || end < begin || (uint64_t)(end - begin) != stored_bytes(tensor)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "its shape needs %zu bytes, but its offsets are %lld and %lld",
                         stored_bytes(tensor), begin, end);
    }
    tensor->offset_bytes = data_offset + (uint64_t)begin;
    return true;
}

static bool parse_tensors(struct safetensors *file, json_t *header, uint64_t data_offset,
                          struct error *error)
{
    if (!json_is_object(header)) {
        return error_set(error, ERROR_BAD_INPUT, "its header is not a JSON object");
    }
    json_object_del(header, "__metadata__");
    file->tensors = memory_allocate(json_object_size(header), sizeof *file->tensors);

    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (header, name, entry) {
        struct tensor *tensor = &file->tensors[file->tensor_count++];
        tensor->name = memory_copy_string(name);
        tensor->path = file->path;
        tensor->descriptor = file->descriptor;
        if (!parse_tensor(entry, data_offset, tensor, error)) {
            return error_prefix(error, "tensor %s", name);
        }
    }
    return true;
}

/* An empty tensor comes before another that starts at the same place. */
static int compare_places(const void *left, const void *right)
{
    const struct tensor *a = left;
    const struct tensor *b = right;
    if (a->offset_bytes != b->offset_bytes) {
        return a->offset_bytes < b->offset_bytes ? -1 : 1;
    }
    return (a->element_count > 0) - (b->element_count > 0);
}

static int compare_names(const void *left, const void *right)
{
    const struct tensor *a = left;
    const struct tensor *b = right;
    return strcmp(a->name, b->name);
}

static bool check_layout(struct safetensors *file, uint64_t data_offset, uint64_t file_bytes,
                         struct error *error)
{
    qsort(file->tensors, file->tensor_count, sizeof *file->tensors, compare_places);

    uint64_t end = data_offset;
    for (size_t i = 0; i < file->tensor_count; i++) {
        const struct tensor *tensor = &file->tensors[i];
        if (tensor->offset_bytes != end) {
            return error_set(error, ERROR_BAD_INPUT, "tensor %s %s", tensor->name,
                             tensor->offset_bytes < end ? "overlaps another" : "follows a gap");
        }
        end += stored_bytes(tensor);
    }

    if (end != file_bytes) {
        return error_set(error, ERROR_BAD_INPUT, "%s: expected %" PRIu64 " bytes, found %" PRIu64,
                         end > file_bytes ? "truncated" : "longer than its tensors", end,
                         file_bytes);
    }
    return true;
}

static bool check_header_length(uint64_t header_bytes, uint64_t file_bytes, struct error *error)
{
    if (memcmp(&header_bytes, "version ", LENGTH_BYTES) == 0) {
        return error_set(error, ERROR_BAD_INPUT,
                         "a Git LFS pointer, not weights; run \"git lfs pull\" in its folder");
    }
    if (header_bytes > HEADER_LIMIT_BYTES) {
        return error_set(error, ERROR_BAD_INPUT,
                         "not a safetensors file: its header would be over %d bytes",
                         HEADER_LIMIT_BYTES);
    }
    if (LENGTH_BYTES + header_bytes > file_bytes) {
        return error_set(error, ERROR_BAD_INPUT, "truncated inside its header");
    }
    return true;
}

static bool read_header(struct safetensors *file, uint64_t file_bytes, struct error *error)
{
    uint64_t header_bytes = 0;
    if (file_bytes >= LENGTH_BYTES &&
        !file_read_at(file->descriptor, file->path, 0, LENGTH_BYTES, &header_bytes, error)) {
        return false;
    }
    if (!check_header_length(header_bytes, file_bytes, error)) {
        return error_prefix(error, "%s", file->path);
    }

    char *text = memory_allocate(header_bytes, 1);
    if (!file_read_at(file->descriptor, file->path, LENGTH_BYTES, header_bytes, text, error)) {
        free(text);
        return false;
    }
    json_t *header = json_parse(text, header_bytes, JSON_REJECT_DUPLICATES, error);
    free(text);

    uint64_t data_offset = LENGTH_BYTES + header_bytes;
    bool ok = header != NULL && parse_tensors(file, header, data_offset, error) &&
              check_layout(file, data_offset, file_bytes, error);
    json_decref(header);
    if (!ok) {
        return error_prefix(error, "%s", file->path);
    }

    qsort(file->tensors, file->tensor_count, sizeof *file->tensors, compare_names);
    return true;
}

struct safetensors *safetensors_open(const char *path, struct error *error)
{
    struct safetensors *file = memory_allocate(1, sizeof *file);
    file->path = memory_copy_string(path);
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0) {
        error_set(error, ERROR_BAD_INPUT, "%s: %s", path, strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        error_set(error, ERROR_BAD_INPUT, "%s: not a regular file", path);
    } else if (read_header(file, (uint64_t)status.st_size, error)) {
        return file;
    }

    safetensors_close(file);
    return NULL;
}

void safetensors_close(struct safetensors *file)
{
    if (file == NULL) {
        return;
    }

    if (file->descriptor >= 0) {
        close(file->descriptor);
    }
    for (size_t i = 0; i < file->tensor_count; i++) {
        free(file->tensors[i].name);
    }
    free(file->tensors);
    free(file->path);
    free(file);
}

const struct tensor *safetensors_find(const struct safetensors *file, const char *name)
{
    struct tensor key = {.name = (char *)name};
    return bsearch(&key, file->tensors, file->tensor_count, sizeof key, compare_names);
}
