/* The table of sheet.h, as text for a spreadsheet. */
#include <string.h>

#include "base/json.h"
#include "results/export/csv_cell.h"
#include "results/export/sheet.h"

static void append_text(struct buffer *out, struct json_span value)
{
    if (value.size == 0 || value.text[0] == 'n') {
        return;
    }
    if (value.text[0] == '"') {
        json_span_append_text(out, value);
    } else {
        json_append_for_output(out, value.text, value.size);
    }
}

static void write_line(struct exporter *exporter, const struct sheet *sheet, bool is_header)
{
    struct buffer *out = &exporter->bytes;
    bool is_guarded = !(exporter->options.given & EXPORT_NO_GUARD);
    size_t start = out->size;

    struct buffer text = {0};
    for (size_t i = 0; i < sheet_column_count(sheet); i++) {
        const struct sheet_column *column = sheet_column_at(sheet, i);
        buffer_truncate(&text, 0);
        if (is_header) {
            buffer_append_string(&text, column->heading);
        } else {
            append_text(&text, column->value);
        }

        buffer_append_string(out, i == 0 ? "" : ",");
        csv_cell_append(out, buffer_string(&text), text.size, is_guarded);
    }
    buffer_free(&text);

    /* Readers skip a blank line, which a lone empty cell would make. */
    buffer_append_string(out, out->size == start ? "\"\"\r\n" : "\r\n");
}

static bool write_job(struct exporter *exporter, struct error *error)
{
    struct sheet *sheet = sheet_open(exporter, (struct sheet_options){0}, error);
    if (!sheet) {
        return false;
    }

    /* Without the byte order mark, Excel takes the file for a legacy encoding. */
    buffer_append_string(&exporter->bytes, "\uFEFF");
    write_line(exporter, sheet, true);

    bool ok = true;
    bool has_row = false;
    while ((ok = sheet_next(sheet, &has_row, error)) && has_row) {
        write_line(exporter, sheet, false);
    }
    sheet_close(sheet);
    return ok;
}

const struct export_format export_csv = {
    .name = "csv",
    .extensions = {".csv"},
    .options = EXPORT_PROVENANCE | EXPORT_NO_GUARD | EXPORT_FIELDS | EXPORT_FAILED | EXPORT_CUT,
    .write_job = write_job,
};
