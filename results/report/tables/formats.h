/* A table of points as a file for a paper or a spreadsheet. Users' text stays text in each. */
#pragma once

#include "results/report/tables/table.h"

void table_append_csv(const struct table *table, struct buffer *out);
void table_append_markdown(const struct table *table, struct buffer *out);
void table_append_latex(const struct table *table, struct buffer *out);
