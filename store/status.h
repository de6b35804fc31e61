/* A job's status, as the JSON object that `sheaf status --json` prints: `state`, the totals, and
 * the `header`. The store keeps a snapshot of it, so that watching a job takes no lock. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "sheaf.pb-c.h"
#include "store/totals.h"

/* `header` has its totals. `is_held` tells a running job from a stopped one. */
bool status_write(const char *folder, const Sheaf__JobHeader *header, bool is_held,
                  struct error *error);

/* From the snapshot while the folder is locked, and otherwise from the store itself. */
json_t *status_read(const char *folder, struct error *error);

/* Reads back the totals of such an object. Those that it lacks are zero. */
struct totals status_totals(const json_t *status);
