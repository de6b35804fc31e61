/* The format of results.pb; see store/results_file.h. */
#include "results/export/export.h"
#include "store/results_writer.h"

static bool write_job(struct exporter *exporter, struct error *error)
{
    return results_writer_write(exporter->reader, exporter->options.provenance, exporter->out, NULL,
                                error);
}

const struct export_format export_pb = {
    .name = "pb",
    .has_provenance = true,
    .needs_rows = true,
    .write_job = write_job,
};
