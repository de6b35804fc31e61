/* A report's points as the rows of a table: what names them, and which measures are shown. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "results/report/report_data.h"

struct point_table_measures {
    enum measure_id ids[MEASURE_COUNT];
    size_t count;
};

struct point_table {
    const struct report *report;
    struct point_table_measures measures;

    /* An array of rows of strings: the titles, and then a row for each point. A small grid has a
     * column for each axis, and other sweeps one for the point's name. */
    json_t *names;
};

/* Reads names, as in JSON, between commas. */
bool point_table_parse_measures(const char *text, struct point_table_measures *out,
                                struct error *error);

/* Fails if no point has one of them. */
bool point_table_check_measures(const struct report *report,
                                const struct point_table_measures *measures, struct error *error);

struct point_table_measures point_table_all_measures(const struct report *report);

/* A few that tell the points apart, the most telling first. */
struct point_table_measures point_table_main_measures(const struct report *report);

struct point_table point_table_make(const struct report *report,
                                    struct point_table_measures measures);
void point_table_free(struct point_table *table);

size_t point_table_name_columns(const struct point_table *table);

/* Row 0 holds the titles. */
const char *point_table_name(const struct point_table *table, size_t row, size_t column);

/* "rep-2 %", to free(). */
char *point_table_title(const struct report *report, enum measure_id id);

/* "[1.2, 3.4]"; nothing if there is no interval. */
void point_table_append_interval(enum measure_id id, const struct report_estimate *estimate,
                                 struct buffer *out);

/* The best value of a measure. NaN if neither end of it is better, or if all points are equal. */
double point_table_best_value(const struct report *report, enum measure_id id);

/* Whether they are equal but for the rounding of sums. */
bool point_table_are_equal(double one, double other);

/* The swept settings, as the keys of an object. */
json_t *point_table_axes(const struct report *report);

/* A point's value on an axis as its name spells it, to free(); "" if it has none. */
char *point_table_axis_value(const struct report_point *point, const char *axis);
