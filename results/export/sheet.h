/* Results as a table. Each field of a result's JSON is a column, and so is each member of `meta`
 * and `settings`; with --fields, the columns are those fields. A first pass over all results finds
 * the columns, so they are the same whichever results are chosen. */
#pragma once

#include "base/json_scan.h"
#include "results/export/export.h"

struct sheet_column {
    char *key; /* its path in a result's JSON, such as "meta.topic" */
    const char *heading;
    size_t number;          /* from 0, in the order in which columns were found */
    struct json_span value; /* in the current row; it has no size if there is none */
};

struct sheet_options {
    /* Whether `parsed`, `choice_probs`, `error` and `provenance` are one column each, and not one
     * for each member. */
    bool keeps_objects;

    /* Is shown each column that has a value, in each row of the first pass. It may be NULL. */
    void (*observe)(void *context, const struct sheet_column *column);
    void *context;
};

struct sheet;

/* Makes the first pass. */
struct sheet *sheet_open(struct exporter *exporter, struct sheet_options options,
                         struct error *error);

/* Accepts NULL. */
void sheet_close(struct sheet *sheet);

/* In the order of the file. */
size_t sheet_column_count(const struct sheet *sheet);
const struct sheet_column *sheet_column_at(const struct sheet *sheet, size_t index);

/* Gives the columns the next result's values, which last until the next call. */
bool sheet_next(struct sheet *sheet, bool *has_row, struct error *error);
