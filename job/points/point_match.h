/* Finding a stored job's points among those of the job as now submitted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "sheaf.pb-c.h"

/* Reorders and renumbers the points of `fresh`: the stored ones keep their ids, and the others
 * follow. A point is known by its name or, failing that, by its settings, since a new axis changes
 * every name. If a stored point is not found, `*lost` becomes its name and nothing changes. */
bool point_match(const Sheaf__JobHeader *stored, Sheaf__JobHeader *fresh, const char **lost,
                 struct error *error);

/* After that: false if either job sweeps templates, and the two points with this id have others. */
bool point_match_templates(const Sheaf__JobHeader *stored, const Sheaf__JobHeader *fresh,
                           size_t id);
