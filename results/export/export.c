#include "results/export/export.h"

#include "base/json.h"
#include "store/result_expander.h"

enum {
    WRITE_BYTES = 1 << 16
};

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
    if ((exporter->bytes.size >= WRITE_BYTES && !flush(exporter, error)) ||
        !reader_next(exporter->reader, result, error)) {
        return false;
    }
    if (*result != NULL) {
        exporter->result = result_expander_set_provenance(*result, exporter->options.provenance);
        *result = &exporter->result;
    }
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

bool export_results(struct reader *reader, const struct export_format *format,
                    struct export_options options, FILE *out, struct error *error)
{
    if (format->needs_rows && !reader_require_rows(reader, error)) {
        return false;
    }

    struct exporter exporter = {.reader = reader, .format = format, .options = options, .out = out};
    bool ok = format->write_job != NULL ? format->write_job(&exporter, error)
                                        : write_each(&exporter, error);
    ok = ok && flush(&exporter, error);

    buffer_free(&exporter.bytes);
    return ok;
}

bool export_folder(const char *folder, const struct export_format *format, FILE *out,
                   struct error *error)
{
    struct export_options options = {0};
    struct reader *reader = reader_open(folder, error);
    bool ok = reader != NULL && export_results(reader, format, options, out, error);
    reader_close(reader);
    return ok;
}
