/* Gathers an adapter's factors for one linear map, and hands them to the backend. */
#pragma once

#include "model/architecture/adapter_modules.h"

/* Adds the module's factors, if it has any. `rows` are those of its outputs that the map has from
 * `first_output` on; all if it is zeroed. */
void update_source_add(struct loader *loader, struct low_rank_source *source,
                       const struct found_module *found, struct row_selector rows,
                       size_t first_output);

/* The map is applied `uses_per_row` times to each row of a pass. Without parts or without a
 * backend, the source's `count` entries of `out` are left alone. */
void update_source_load(struct loader *loader, struct low_rank_source *source, size_t uses_per_row,
                        const struct low_rank **out);
