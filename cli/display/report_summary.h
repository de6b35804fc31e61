/* The points of a report on one screen of standard output. */
#pragma once

#include <stdbool.h>

#include "results/report/tables/table.h"

/* The first measure has its interval and its difference. With `may_drop`, later ones that do not
 * fit are left out. */
void report_summary_print(const struct table *table, bool may_drop);
