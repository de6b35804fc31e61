#include "daemon/export/export.h"

#include <string.h>

#include "base/memory.h"

enum {
    WRITE_BYTES = 1 << 16
};

static const struct export_format *const formats[] = {
    &export_jsonl, &export_csv,           &export_openai,           &export_pb,
    &export_text,  &export_continuations, &export_continuation_ids,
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

bool exporter_next(struct exporter *exporter, const Sheaf__Result **result, struct error *error)
{
    static const Sheaf__Provenance no_worker = SHEAF__PROVENANCE__INIT;

    if ((exporter->bytes.size >= WRITE_BYTES && !flush(&exporter->bytes, exporter->out, error)) ||
        !reader_next(exporter->reader, result, error)) {
        return false;
    }
    if (*result == NULL) {
        return true;
    }

    exporter->result = **result;
    if (!exporter->provenance) {
        exporter->result.provenance = NULL;
    } else if (exporter->result.provenance == NULL) {
        exporter->result.provenance = (Sheaf__Provenance *)&no_worker;
    }
    *result = &exporter->result;
    return true;
}

static bool write_each(struct exporter *exporter, const struct export_format *format,
                       struct error *error)
{
    const Sheaf__JobHeader *header = reader_header(exporter->reader);
    if (format->write_header != NULL) {
        format->write_header(header, &exporter->bytes);
    }

    const Sheaf__Result *result = NULL;
    while (exporter_next(exporter, &result, error)) {
        if (result == NULL) {
            return true;
        }
        format->write_result(header, result, &exporter->bytes);
    }
    return false;
}

bool export_folder(const char *folder, const struct export_format *format, bool provenance,
                   FILE *out, struct error *error)
{
    struct exporter exporter = {
        .reader = reader_open(folder, error),
        .out = out,
        .provenance = provenance,
    };
    if (exporter.reader == NULL) {
        return false;
    }

    bool ok = format->write_job != NULL ? format->write_job(&exporter, error)
                                        : write_each(&exporter, format, error);
    ok = ok && flush(&exporter.bytes, out, error);

    buffer_free(&exporter.bytes);
    reader_close(exporter.reader);
    return ok;
}
