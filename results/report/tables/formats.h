/* A table of points as a file for a paper or a spreadsheet. Users' text stays text in each. */
#pragma once

#include "results/report/tables/point_table.h"

void point_table_append_csv(const struct point_table *table, struct buffer *out);
void point_table_append_markdown(const struct point_table *table, struct buffer *out);
void point_table_append_latex(const struct point_table *table, struct buffer *out);
