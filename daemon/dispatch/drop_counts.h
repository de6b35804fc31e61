/* Counting and logging dropped messages. */
#pragma once

#include "daemon/dispatch/dispatcher.h"

/* Each reason is logged only when its count is a power of two, so a flood cannot fill the disk. */
void tally_drop(struct dispatcher_counters *counters, enum drop_reason reason, const char *format,
                ...) __attribute__((format(printf, 3, 4)));
