/* Writing a job's results so far, ordered by row, point and sample, in bounded memory. The job may
 * be running, in this process or another: its writer is never held up by a slow `out`. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "results/export/field_list.h"
#include "sheaf.pb-c.h"
#include "store/reader.h"

/* With EXPORT_FAILED or EXPORT_CUT, only results of those kinds are written. */
enum export_option {
    EXPORT_PROVENANCE = 1 << 0,
    EXPORT_NO_GUARD = 1 << 1,
    EXPORT_FIELDS = 1 << 2,
    EXPORT_FAILED = 1 << 3,
    EXPORT_CUT = 1 << 4,
};

struct export_options {
    unsigned given;     /* of enum export_option */
    const char *fields; /* with EXPORT_FIELDS: names with commas between them */

    /* For OpenAI's format, as in struct openai_reply. */
    const char *model_name;
    uint64_t created;
};

/* An export under way. */
struct exporter {
    struct reader *reader;
    struct buffer bytes; /* not yet written */

    const struct export_format *format;
    struct export_options options;
    struct field_list fields; /* empty for all of them */
    FILE *out;
    Sheaf__Result result;
};

/* As reader_next, with provenance only if it was asked for. */
bool exporter_next_of_all(struct exporter *exporter, const Sheaf__Result **result,
                          struct error *error);

/* The same for the results that are to be written. It also writes what has gathered. */
bool exporter_next(struct exporter *exporter, const Sheaf__Result **result, struct error *error);

/* A format is one file with one of these, and a row in registry.c. It appends to `out`. */
struct export_format {
    const char *name;
    const char *extensions[2]; /* of the files that are in this format unless told otherwise */
    unsigned options;          /* those of enum export_option that it takes */
    bool is_json;
    bool needs_rows; /* it uses fields of a row that its results do not repeat */

    void (*write_result)(const Sheaf__JobHeader *header, const Sheaf__Result *result,
                         struct buffer *out);

    /* Instead of that, for a format that needs the options, or several results at a time. */
    bool (*write_job)(struct exporter *exporter, struct error *error);
};

/* Writes the reader's results and flushes `out`. */
bool export_results(struct reader *reader, const struct export_format *format,
                    struct export_options options, FILE *out, struct error *error);

/* The same for the job in a folder, with no options. */
bool export_folder(const char *folder, const struct export_format *format, FILE *out,
                   struct error *error);
