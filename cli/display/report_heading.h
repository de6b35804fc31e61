/* The lines above a report's tables: what was measured, and in what compared jobs differ. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "results/report/report_data.h"

/* Returns the number of lines. A brief one shortens and leaves out differences. */
size_t report_heading_print(const struct report *report, bool is_brief);

/* Says on standard error which rows of compared jobs are remarked on. */
void report_heading_warn(const struct report *report);
