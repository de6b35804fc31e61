#include "daemon/export/export.h"

#include <string.h>

#include "base/memory.h"
#include "daemon/store/reader.h"

enum {
    WRITE_BYTES = 1 << 16
};

static const struct export_format *const formats[] = {
    &export_jsonl, &export_pb, &export_text, &export_continuations, &export_continuation_ids,
};

const struct export_format *export_format_find(const char *name, struct error *error)
{
    struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (strcmp(formats[i]->name, name) == 0) {
            buffer_free(&names);
            return formats[i];
        }
        buffer_append_format(&names, "%s%s", i == 0 ? "" : ", ", formats[i]->name);
    }

    error_set(error, ERROR_BAD_INPUT, "unknown format \"%s\"; the formats are %s", name,
              names.data);
    buffer_free(&names);
    return NULL;
}

static bool flush(struct buffer *bytes, FILE *out, struct error *error)
{
    if (fwrite(buffer_string(bytes), 1, bytes->size, out) != bytes->size || fflush(out) != 0) {
        return error_set_errno(error, "writing the results");
    }
    buffer_truncate(bytes, 0);
    return true;
}

bool export_folder(const char *folder, const struct export_format *format, bool provenance,
                   FILE *out, struct error *error)
{
    struct reader *reader = reader_open(folder, error);
    if (reader == NULL) {
        return false;
    }

    const Sheaf__JobHeader *header = reader_header(reader);
    struct buffer bytes = {0};
    if (format->write_header != NULL) {
        format->write_header(header, &bytes);
    }

    Sheaf__Provenance no_worker = SHEAF__PROVENANCE__INIT;
    const Sheaf__Result *next = NULL;
    bool ok = reader_next(reader, &next, error);
    while (ok && next != NULL) {
        Sheaf__Result result = *next;
        if (!provenance) {
            result.provenance = NULL;
        } else if (result.provenance == NULL) {
            result.provenance = &no_worker;
        }
        format->write_result(header, &result, &bytes);

        ok = (bytes.size < WRITE_BYTES || flush(&bytes, out, error)) &&
             reader_next(reader, &next, error);
    }
    ok = ok && flush(&bytes, out, error);

    buffer_free(&bytes);
    reader_close(reader);
    return ok;
}
