#include "results/export/export.h"

#include "base/json.h"
#include "results/export/result_json.h"
#include "store/result_expander.h"
#include "store/results.h"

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

bool exporter_next_of_all(struct exporter *exporter, const Sheaf__Result **result,
                          struct error *error)
{
    if (!reader_next(exporter->reader, result, error)) {
        return false;
    }
    if (*result != NULL) {
        bool is_wanted = exporter->options.given & EXPORT_PROVENANCE;
        exporter->result = result_expander_set_provenance(*result, is_wanted);
        *result = &exporter->result;
    }
    return true;
}

static bool is_chosen(const struct exporter *exporter, const Sheaf__Result *result)
{
    bool wants_failed = exporter->options.given & EXPORT_FAILED;
    bool wants_cut = exporter->options.given & EXPORT_CUT;
    return (!wants_failed && !wants_cut) || (wants_failed && result->error != NULL) ||
           (wants_cut && results_is_cut(reader_row(exporter->reader), result));
}

bool exporter_next(struct exporter *exporter, const Sheaf__Result **result, struct error *error)
{
    if (exporter->bytes.size >= WRITE_BYTES && !flush(exporter, error)) {
        return false;
    }
    while (exporter_next_of_all(exporter, result, error)) {
        if (*result == NULL || is_chosen(exporter, *result)) {
            return true;
        }
    }
    return false;
}

/* Settles what each name of --fields stands for, so that it is the same in every result. */
static bool locate_fields(struct exporter *exporter, struct error *error)
{
    struct field_list *fields = &exporter->fields;
    if (!field_list_parse(fields, exporter->options.fields, error)) {
        return false;
    }

    bool ok = true;
    struct buffer json = {0};
    const Sheaf__Result *result = NULL;
    result_json_append_blank(&json);
    while (!field_list_locate(fields, json.data) &&
           (ok = exporter_next_of_all(exporter, &result, error)) && result != NULL) {
        buffer_truncate(&json, 0);
        result_json_append(&json, result);
    }
    ok = ok && field_list_check(fields, json.data, error);

    reader_rewind(exporter->reader);
    buffer_free(&json);
    return ok;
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
    bool ok = !(options.given & EXPORT_FIELDS) || locate_fields(&exporter, error);
    ok = ok && (format->write_job != NULL ? format->write_job(&exporter, error)
                                          : write_each(&exporter, error));
    ok = ok && flush(&exporter, error);

    field_list_free(&exporter.fields);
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
