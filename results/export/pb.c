/* The format of results.pb; see store/results_file.h. */
#include "results/export/export.h"
#include "store/results_writer.h"

static bool write_job(struct exporter *exporter, struct error *error)
{
    bool with_provenance = exporter->options.given & EXPORT_PROVENANCE;
    return results_writer_write(exporter->reader, with_provenance, exporter->out, NULL, error);
}

const struct export_format export_pb = {
    .name = "pb",
    .extensions = {".pb"},
    .options = EXPORT_PROVENANCE,
    .needs_rows = true,
    .write_job = write_job,
};
