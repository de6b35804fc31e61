/* One JSON object a line. */
#include "results/export/export.h"
#include "results/export/result_json.h"

static void write_line(struct exporter *exporter, const Sheaf__Result *result)
{
    if (exporter->fields.count == 0) {
        result_json_append(&exporter->bytes, result);
    } else {
        struct buffer whole = {0};
        result_json_append(&whole, result);
        field_list_append(&exporter->fields, whole.data, &exporter->bytes);
        buffer_free(&whole);
    }
    buffer_append_byte(&exporter->bytes, '\n');
}

static bool write_job(struct exporter *exporter, struct error *error)
{
    for (const Sheaf__Result *result; exporter_next(exporter, &result, error);) {
        if (!result) {
            return true;
        }
        write_line(exporter, result);
    }
    return false;
}

const struct export_format export_jsonl = {
    .name = "jsonl",
    .extensions = {".jsonl", ".ndjson"},
    .is_json = true,
    .options = EXPORT_PROVENANCE | EXPORT_FIELDS | EXPORT_FAILED | EXPORT_CUT,
    .write_job = write_job,
};
