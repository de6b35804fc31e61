/* Adds the adapters' low-rank updates to a product or a look-up (Hu et al., 2021), for rows that
 * each have their own adapter.
 *
 * First the rows are projected to their updates' coordinates. Then each task of the product expands
 * those for its own panel, and the kernel adds that to the sums, before the epilogue. */
#pragma once

#include "model/backend/cpu/state.h"

/* The operation `load_low_rank`. */
bool updates_load(struct backend *backend, const struct low_rank_source *source,
                  const struct low_rank **out, struct error *error);

/* What the adapter of one of an operation's `count` rows does to a map. */
static inline struct adaptation updates_for_row(const struct cpu_backend *cpu,
                                                const struct adaptation *adaptations, size_t count,
                                                size_t row)
{
    return adaptations != NULL ? adaptations[pass_adapter(cpu->pass, count, row)]
                               : (struct adaptation){0};
}

/* The coordinates of a product's rows. */
struct projection;

/* Starts one without rows, whose inputs will lie a multiple of `stride` apart. It lasts until the
 * next call with the same `slot`, which is below PRODUCTS_AT_ONCE. NULL if the model has no update.
 */
struct projection *updates_begin(const struct cpu_backend *cpu, size_t slot, size_t stride);

/* `update` may be NULL. */
void updates_add_row(struct projection *projection, const struct low_rank *update, const float *in);

/* Computes the coordinates, and returns `projection`; NULL if no row has an update. */
const struct projection *updates_project(const struct cpu_backend *cpu,
                                         const struct projection *projection);

/* Gives a product its addend, unless `projection` is NULL. Its rows are those of the projection
 * from `first_row` on, and its panel starts at `column`. The addend lasts until the thread's next.
 */
void updates_expand(const struct cpu_backend *cpu, const struct projection *projection,
                    size_t first_row, size_t column, size_t thread, struct product *product);

/* Adds the update of an entry to the `width` values that a table has for it. */
void updates_add_to_entry(const struct cpu_backend *cpu, const struct low_rank *update,
                          size_t entry, size_t thread, float *values, size_t width);
