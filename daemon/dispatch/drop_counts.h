/* Counting and logging dropped messages. */
#pragma once

#include "daemon/dispatch/report.h"

/* Each reason is logged only when its count is a power of two, so a flood cannot fill the disk. */
void drop_counts_add(struct dispatch_counters *counters, enum drop_reason reason,
                     const char *format, ...) __attribute__((format(printf, 3, 4)));
