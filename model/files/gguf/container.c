#include "model/files/gguf/container.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/files/gguf/metadata.h"
#include "model/files/gguf/types.h"

enum {
    MAGIC_BYTES = 4,
    OLDEST_VERSION = 2,
    NEWEST_VERSION = 3,
    DEFAULT_ALIGNMENT_BYTES = 32,
    ALIGNMENT_LIMIT_BYTES = 1 << 24,
    MAX_RANK = 4,
    TENSOR_LIMIT = 1 << 16,
};

/* Far more than any file holds, and far from overflowing when all tensors are added up. */
static const uint64_t element_limit = UINT64_C(1) << 42;

/* What else is found under the name of a GGUF file, by its first bytes. */
static const struct {
    const char *start;
    const char *description;
} other_files[] = {
    {"vers", "a Git LFS pointer, not weights; run \"git lfs pull\" in its folder"},
    {"<", "a web page, not weights; download the file itself, rather than the page about it"},
    {"tjgg", "a GGML file, the format before GGUF; convert the model again"},
    {"fmgg", "a GGML file, the format before GGUF; convert the model again"},
    {"lmgg", "a GGML file, the format before GGUF; convert the model again"},
};

static bool read_magic(struct gguf_reader *reader)
{
    char magic[MAGIC_BYTES + 1] = "";
    if (!gguf_reader_bytes(reader, size_min(MAGIC_BYTES, reader->file_bytes), magic)) {
        return false;
    }
    if (strcmp(magic, "GGUF") == 0) {
        return true;
    }

    const char *start = magic + strspn(magic, " \r\n\xEF\xBB\xBF");
    for (size_t i = 0; i < ARRAY_LENGTH(other_files); i++) {
        if (strncmp(start, other_files[i].start, strlen(other_files[i].start)) == 0) {
            return error_set(reader->error, ERROR_BAD_INPUT, "%s", other_files[i].description);
        }
    }
    return error_set(reader->error, ERROR_BAD_INPUT, "not a GGUF file: %s",
                     reader->file_bytes == 0 ? "it is empty" : "it does not start with \"GGUF\"");
}

static bool read_version(struct gguf_reader *reader)
{
    uint32_t version = 0;
    if (!gguf_reader_bytes(reader, sizeof version, &version)) {
        return false;
    }
    if (version != 0 && __builtin_bswap32(version) <= NEWEST_VERSION) {
        return error_set(reader->error, ERROR_BAD_INPUT,
                         "a big-endian GGUF file; Sheaf reads little-endian ones");
    }
    return (version >= OLDEST_VERSION && version <= NEWEST_VERSION) ||
           error_set(reader->error, ERROR_BAD_INPUT,
                     "GGUF version %" PRIu32 "; Sheaf reads versions %d and %d", version,
                     OLDEST_VERSION, NEWEST_VERSION);
}

static bool read_shape(struct gguf_reader *reader, struct tensor *tensor)
{
    uint32_t rank = 0;
    if (!gguf_reader_bytes(reader, sizeof rank, &rank)) {
        return false;
    }
    if (rank > MAX_RANK) {
        return error_set(reader->error, ERROR_BAD_INPUT, "damaged: it has %" PRIu32 " axes", rank);
    }

    tensor->rank = size_max(rank, 1);
    tensor->shape[0] = 1;
    tensor->element_count = 1;
    for (size_t axis = rank; axis > 0; axis--) {
        uint64_t size = 0;
        if (!gguf_reader_bytes(reader, sizeof size, &size)) {
            return false;
        }
        if (size == 0 || size > element_limit / tensor->element_count) {
            return error_set(reader->error, ERROR_BAD_INPUT, "damaged: an axis has size %" PRIu64,
                             size);
        }
        tensor->shape[axis - 1] = size;
        tensor->element_count *= size;
    }
    return true;
}

/* All but its name. Its offset is still from the start of the tensors' bytes. */
static bool read_tensor(struct gguf_reader *reader, struct tensor *tensor)
{
    uint32_t type = 0;
    return read_shape(reader, tensor) && gguf_reader_bytes(reader, sizeof type, &type) &&
           gguf_type_apply(type, tensor, reader->error) &&
           gguf_reader_bytes(reader, sizeof tensor->offset_bytes, &tensor->offset_bytes);
}

static bool read_tensors(struct gguf_file *file, struct gguf_reader *reader, uint64_t count)
{
    if (count > TENSOR_LIMIT) {
        return error_set(reader->error, ERROR_BAD_INPUT,
                         "damaged or too large: it has over %d tensors", TENSOR_LIMIT);
    }

    file->tensors = memory_allocate(count, sizeof *file->tensors);
    while (file->tensor_count < count) {
        struct buffer name = {0};
        if (!gguf_reader_name(reader, &name)) {
            buffer_free(&name);
            return false;
        }

        struct tensor *tensor = &file->tensors[file->tensor_count++];
        tensor->name = buffer_take(&name);
        tensor->descriptor = fileno(file->stream);
        tensor->path = file->path;
        if (!read_tensor(reader, tensor)) {
            return error_prefix(reader->error, "tensor %s", tensor->name);
        }
    }
    return true;
}

static bool place_tensors(struct gguf_file *file, const struct gguf_reader *reader)
{
    const json_t *given = json_object_get(file->metadata, "general.alignment");
    uint64_t alignment =
        given != NULL ? (uint64_t)json_integer_value(given) : DEFAULT_ALIGNMENT_BYTES;
    if (alignment > ALIGNMENT_LIMIT_BYTES || __builtin_popcountll(alignment) != 1) {
        return error_set(reader->error, ERROR_BAD_INPUT,
                         "general.alignment must be a power of two up to %d",
                         ALIGNMENT_LIMIT_BYTES);
    }

    uint64_t start = size_round_up(reader->offset_bytes, alignment);
    uint64_t end = reader->offset_bytes;
    for (size_t i = 0; i < file->tensor_count; i++) {
        struct tensor *tensor = &file->tensors[i];
        if (tensor->offset_bytes != size_round_up(end, alignment) - start) {
            return error_set(reader->error, ERROR_BAD_INPUT,
                             "damaged: tensor %s does not start where the one before it ends",
                             tensor->name);
        }
        tensor->offset_bytes += start;
        end = tensor->offset_bytes + gguf_type_bytes(tensor);
    }

    bool is_short = reader->file_bytes < end;
    if (is_short || reader->file_bytes > size_round_up(end, alignment)) {
        return error_set(
            reader->error, ERROR_BAD_INPUT, "%s: expected %" PRIu64 " bytes, found %" PRIu64,
            is_short ? "truncated" : "longer than its tensors", end, reader->file_bytes);
    }
    return true;
}

static bool read_header(struct gguf_file *file, uint64_t file_bytes, struct error *error)
{
    struct gguf_reader reader = {.stream = file->stream, .file_bytes = file_bytes, .error = error};
    uint64_t tensor_count = 0;
    uint64_t key_count = 0;
    if (!read_magic(&reader) || !read_version(&reader) ||
        !gguf_reader_bytes(&reader, sizeof tensor_count, &tensor_count) ||
        !gguf_reader_bytes(&reader, sizeof key_count, &key_count)) {
        return false;
    }

    file->metadata = gguf_metadata_read(&reader, key_count);
    return file->metadata != NULL && read_tensors(file, &reader, tensor_count) &&
           place_tensors(file, &reader);
}

static bool open_and_read(struct gguf_file *file, struct error *error)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return error_set(error, ERROR_BAD_INPUT, "%s", strerror(errno));
    }

    file->stream = fdopen(descriptor, "r");
    if (file->stream == NULL) {
        error_set_errno(error, "opening");
        close(descriptor);
        return false;
    }

    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        return error_set(error, ERROR_BAD_INPUT, "not a regular file");
    }
    return read_header(file, (uint64_t)status.st_size, error);
}

struct gguf_file *gguf_file_open(const char *path, struct error *error)
{
    struct gguf_file *file = memory_allocate(1, sizeof *file);
    file->path = memory_copy_string(path);
    if (!open_and_read(file, error)) {
        error_prefix(error, "%s", path);
        gguf_file_close(file);
        return NULL;
    }
    return file;
}

void gguf_file_close(struct gguf_file *file)
{
    if (file == NULL) {
        return;
    }

    if (file->stream != NULL) {
        fclose(file->stream);
    }
    for (size_t i = 0; i < file->tensor_count; i++) {
        free(file->tensors[i].name);
    }
    free(file->tensors);
    json_decref(file->metadata);
    free(file->path);
    free(file);
}
