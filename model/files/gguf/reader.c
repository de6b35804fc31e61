#include "model/files/gguf/reader.h"

#include <inttypes.h>

#include "base/bounds.h"

enum {
    NAME_LIMIT_BYTES = 256
};

bool gguf_reader_has_room(struct gguf_reader *reader, uint64_t count, size_t each_bytes)
{
    if (count > (GGUF_HEADER_LIMIT_BYTES - reader->offset_bytes) / each_bytes) {
        return error_set(reader->error, ERROR_BAD_INPUT,
                         "damaged or too large: its header would be over %d MB",
                         GGUF_HEADER_LIMIT_BYTES / MEGABYTE);
    }
    if (count > (reader->file_bytes - reader->offset_bytes) / each_bytes) {
        return error_set(reader->error, ERROR_BAD_INPUT, "truncated inside its header");
    }
    return true;
}

bool gguf_reader_bytes(struct gguf_reader *reader, size_t size, void *out)
{
    if (!gguf_reader_has_room(reader, size, 1)) {
        return false;
    }
    if (fread(out, 1, size, reader->stream) != size) {
        return ferror(reader->stream)
                   ? error_set_errno(reader->error, "reading")
                   : error_set(reader->error, ERROR_BAD_INPUT, "truncated while it was read");
    }

    reader->offset_bytes += size;
    return true;
}

bool gguf_reader_string(struct gguf_reader *reader, struct buffer *out)
{
    uint64_t size = 0;
    buffer_truncate(out, 0);
    return gguf_reader_bytes(reader, sizeof size, &size) && gguf_reader_has_room(reader, size, 1) &&
           gguf_reader_bytes(reader, size, buffer_extend(out, size));
}

bool gguf_reader_name(struct gguf_reader *reader, struct buffer *out)
{
    uint64_t start = reader->offset_bytes;
    if (!gguf_reader_string(reader, out)) {
        return false;
    }

    bool is_sound = out->size > 0 && out->size <= NAME_LIMIT_BYTES;
    for (size_t i = 0; is_sound && i < out->size; i++) {
        is_sound = out->data[i] >= ' ' && out->data[i] <= '~';
    }
    return is_sound || error_set(reader->error, ERROR_BAD_INPUT,
                                 "damaged: expected a name at byte %" PRIu64, start);
}
