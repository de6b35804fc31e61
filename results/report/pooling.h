/* Which of a job's points a report takes as one: those that differ only in their seed. */
#pragma once

#include <stddef.h>

#include "results/report/report_data.h"
#include "sheaf.pb-c.h"

/* Makes and names the report's points. Returns each point id's place among them, to free(). */
size_t *pooling_make_points(struct report *report, const Sheaf__JobHeader *header);
