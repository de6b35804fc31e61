/* Writing a job's results so far, ordered by row, point and sample, in bounded memory. The job may
 * be running, in this process or another: its writer is never held up by a slow `out`. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "sheaf.pb-c.h"
#include "store/reader.h"

struct export_options {
    bool provenance;
    bool no_spreadsheet_guard;
};

/* An export under way. */
struct exporter {
    struct reader *reader;
    struct buffer bytes; /* not yet written */

    const struct export_format *format;
    struct export_options options;
    FILE *out;
    Sheaf__Result result;
};

/* As reader_next, with provenance only if it was asked for. It also writes what has gathered. */
bool exporter_next(struct exporter *exporter, const Sheaf__Result **result, struct error *error);

/* A format is one file with one of these, and a row in registry.c. It appends to `out`. */
struct export_format {
    const char *name;
    bool is_json;
    bool has_provenance;
    bool has_spreadsheet_guard;
    bool needs_rows; /* it uses fields of a row that its results do not repeat */

    void (*write_result)(const Sheaf__JobHeader *header, const Sheaf__Result *result,
                         struct buffer *out);

    /* Instead of that, for a format that needs more than one result at a time. */
    bool (*write_job)(struct exporter *exporter, struct error *error);
};

/* Writes the reader's results and flushes `out`. */
bool export_results(struct reader *reader, const struct export_format *format,
                    struct export_options options, FILE *out, struct error *error);

/* The same for the job in a folder, with no options. */
bool export_folder(const char *folder, const struct export_format *format, FILE *out,
                   struct error *error);
