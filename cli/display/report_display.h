/* A report as tables on standard output, for people. */
#pragma once

#include "results/report/report.h"

void report_display_print(const struct report *report);
