/* Which of a job's points a report takes as one: those that differ only in their seed. */
#pragma once

#include <stddef.h>

#include "results/report/report_data.h"
#include "sheaf.pb-c.h"

/* Makes and names the report's points. Returns, to free(), the place among them of each point id.
 */
size_t *pooling_make_points(struct report *report, const Sheaf__JobHeader *header);
