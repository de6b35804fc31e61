/* Says, as a job starts, what was chosen for it and from where. */
#pragma once

#include "cluster/row_stats.h"
#include "job/spec.h"
#include "sheaf.pb-c.h"

/* A new array of phrases, such as "top_k 20 (the model's generation_config.json)". If `stats` is
 * NULL, they are those for a prompt with no settings of its own. */
json_t *defaults_display_list(const Sheaf__JobHeader *header, const struct row_stats *stats);

/* One line for those, and one for what `spec` took from the stored job. */
void defaults_display_say(const Sheaf__JobHeader *header, const struct job_spec *spec,
                          const struct row_stats *stats);
