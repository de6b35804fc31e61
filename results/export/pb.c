/* The format of results.pb; see store/results_file.h. */
#include "results/export/export.h"
#include "store/results_file.h"

static bool write_job(struct exporter *exporter, struct error *error)
{
    if (!reader_count_cut(exporter->reader, error)) {
        return false;
    }
    results_file_append_header(&exporter->bytes, reader_header(exporter->reader));

    uint64_t next_index = 0;
    for (const Sheaf__Result *result; exporter_next(exporter, &result, error);) {
        if (result == NULL) {
            return true;
        }

        /* Where a row stood in its file is provenance too. */
        Sheaf__Row row = *reader_row(exporter->reader);
        row.has_line &= exporter->options.provenance;
        results_file_append_result(&exporter->bytes, result,
                                   result->index >= next_index ? &row : NULL);
        next_index = result->index + 1;
    }
    return false;
}

const struct export_format export_pb = {
    .name = "pb",
    .has_provenance = true,
    .needs_rows = true,
    .write_job = write_job,
};
