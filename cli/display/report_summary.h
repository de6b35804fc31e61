/* The points of a report on one screen of standard output. */
#pragma once

#include <stdbool.h>

#include "results/report/tables/point_table.h"

/* The first measure has its interval and its difference. With `may_drop`, later ones that do not
 * fit are left out. */
void report_summary_print(const struct point_table *table, bool may_drop);
