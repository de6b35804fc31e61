/* A report's values, intervals and differences as tables on standard output, for people. */
#pragma once

#include <stdbool.h>

#include "results/report/tables/point_table.h"

/* Unless `is_whole`, confusion tables are left out where a screen has no room for them. */
void report_display_print(const struct point_table *table, bool is_whole);
