#include "results/export/export.h"

#include <string.h>

#include "base/json.h"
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

static bool flush(struct exporter *exporter, struct error *error)
{
    struct buffer escaped = {0};
    const struct buffer *bytes = &exporter->bytes;
    if (exporter->format->is_json) {
        json_append_for_output(&escaped, buffer_string(bytes), bytes->size);
        bytes = &escaped;
    }

    bool is_written = fwrite(buffer_string(bytes), 1, bytes->size, exporter->out) == bytes->size;
    bool ok =
        (is_written && fflush(exporter->out) == 0) || error_set_errno(error, "writing the results");
    buffer_truncate(&exporter->bytes, 0);
    buffer_free(&escaped);
    return ok;
}

bool exporter_next(struct exporter *exporter, const Sheaf__Result **result, struct error *error)
{
    static const Sheaf__Provenance no_worker = SHEAF__PROVENANCE__INIT;

    if ((exporter->bytes.size >= WRITE_BYTES && !flush(exporter, error)) ||
        !reader_next(exporter->reader, result, error)) {
        return false;
    }
    if (*result == NULL) {
        return true;
    }

    exporter->result = **result;
    if (!exporter->options.provenance) {
        exporter->result.provenance = NULL;
    } else if (exporter->result.provenance == NULL) {
        exporter->result.provenance = (Sheaf__Provenance *)&no_worker;
    }
    *result = &exporter->result;
    return true;
}

static bool write_each(struct exporter *exporter, struct error *error)
{
    const struct export_format *format = exporter->format;
    const Sheaf__JobHeader *header = reader_header(exporter->reader);
    const Sheaf__Result *result = NULL;
    while (exporter_next(exporter, &result, error)) {
        if (result == NULL) {
            return true;
        }
        format->write_result(header, result, &exporter->bytes);
    }
    return false;
}

static bool check_options(const struct export_format *format, struct export_options options,
                          struct error *error)
{
    if (options.provenance && !format->has_provenance) {
        return error_set(error, ERROR_BAD_INPUT,
                         "the format %s has no place for --provenance; use jsonl, csv or pb",
                         format->name);
    }
    if (options.no_spreadsheet_guard && !format->has_spreadsheet_guard) {
        return error_set(error, ERROR_BAD_INPUT,
                         "--no-spreadsheet-guard is for --format csv; the format %s has no guard",
                         format->name);
    }
    return true;
}

bool export_results(struct reader *reader, const struct export_format *format,
                    struct export_options options, FILE *out, struct error *error)
{
    if (!check_options(format, options, error) ||
        (format->needs_rows && !reader_require_rows(reader, error))) {
        return false;
    }

    struct exporter exporter = {.reader = reader, .format = format, .options = options, .out = out};
    bool ok = format->write_job != NULL ? format->write_job(&exporter, error)
                                        : write_each(&exporter, error);
    ok = ok && flush(&exporter, error);

    buffer_free(&exporter.bytes);
    return ok;
}

bool export_folder(const char *folder, const struct export_format *format, bool provenance,
                   FILE *out, struct error *error)
{
    struct export_options options = {.provenance = provenance};
    struct reader *reader = reader_open(folder, error);
    bool ok = reader != NULL && export_results(reader, format, options, out, error);
    reader_close(reader);
    return ok;
}
