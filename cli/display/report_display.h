/* A report as tables on standard output, for people. */
#pragma once

#include "daemon/report/report.h"

void report_display_print(const struct report *report);
