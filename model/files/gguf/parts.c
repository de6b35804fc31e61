#include "model/files/gguf/parts.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"
#include "model/files/gguf/file_names.h"
#include "model/files/gguf/types.h"

static size_t count_parts(const struct origin *origin)
{
    return size_max(gguf_name_parse(origin->gguf_file).part_count, 1);
}

static size_t split_number(const struct gguf_file *file, const char *key)
{
    return (size_t)json_integer_value(json_object_get(file->metadata, key));
}

static bool check_place(const struct gguf_file *file, size_t index, size_t count,
                        struct error *error)
{
    size_t own_index = split_number(file, "split.no");
    size_t own_count = size_max(split_number(file, "split.count"), 1);
    return (own_index == index && own_count == count) ||
           error_set(error, ERROR_BAD_INPUT,
                     "%s is part %zu of %zu by its header, so its name must end in "
                     "-%05zu-of-%05zu.gguf",
                     file->path, own_index + 1, own_count, own_index + 1, own_count);
}

/* A downloader may give a file its whole length first. One tensor of zeros may be meant, such as a
 * bias, but not the last two. */
static bool check_written(const struct gguf_file *file, struct error *error)
{
    if (file->tensor_count < 2) {
        return true;
    }

    static const char zeros[4096];
    const struct tensor *last = &file->tensors[file->tensor_count - 1];
    uint64_t end = last->offset_bytes + gguf_type_bytes(last);
    for (uint64_t at = last[-1].offset_bytes; at < end; at += sizeof zeros) {
        char piece[sizeof zeros];
        size_t size = size_min(sizeof piece, end - at);
        if (!file_read_at(last->descriptor, file->path, at, size, piece, error)) {
            return false;
        }
        if (memcmp(piece, zeros, size) != 0) {
            return true;
        }
    }
    return error_set(error, ERROR_BAD_INPUT,
                     "%s: its last tensors are all zeros, as in a download that has not ended; "
                     "finish it, or download the file again",
                     file->path);
}

static bool open_next(struct gguf_parts *parts, const struct origin *origin, struct error *error)
{
    char *name = gguf_name_of_part(origin->gguf_file, parts->count + 1);
    char *path = origin_require(origin, name, error);
    struct gguf_file *file = path != NULL ? gguf_file_open(path, error) : NULL;
    if (path != NULL && file == NULL && origin_repair(origin, name, error)) {
        file = gguf_file_open(path, error);
    }
    free(path);
    free(name);
    if (file == NULL) {
        return false;
    }

    parts->files[parts->count++] = file;
    tensor_set_add(&parts->tensors, file->tensors, file->tensor_count);
    return check_place(file, parts->count - 1, count_parts(origin), error);
}

bool gguf_parts_open_first(struct gguf_parts *parts, const struct origin *origin,
                           struct error *error)
{
    parts->files = memory_allocate(count_parts(origin), sizeof(struct gguf_file *));
    return open_next(parts, origin, error);
}

bool gguf_parts_open_rest(struct gguf_parts *parts, const struct origin *origin,
                          struct error *error)
{
    while (parts->count < count_parts(origin)) {
        if (!open_next(parts, origin, error)) {
            return false;
        }
    }

    for (size_t i = 0; i < parts->count; i++) {
        if (!check_written(parts->files[i], error)) {
            return false;
        }
    }

    size_t expected = split_number(parts->files[0], "split.tensors.count");
    if (parts->count > 1 && parts->tensors.count != expected) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the parts are not of one model: they have %zu tensors, and the first "
                         "expects %zu",
                         parts->tensors.count, expected);
    }
    return tensor_set_sort(&parts->tensors, error);
}

void gguf_parts_close(struct gguf_parts *parts)
{
    tensor_set_free(&parts->tensors);
    for (size_t i = 0; i < parts->count; i++) {
        gguf_file_close(parts->files[i]);
    }
    free(parts->files);
}
