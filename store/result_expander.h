/* Results are sent and stored without their input (id, prompt, settings and so on), which their
 * row and point already hold. This puts the input back. Not thread-safe. */
#pragma once

#include "base/error.h"
#include "job/plan.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

struct result_expander;

/* `header` must outlive it. */
struct result_expander *result_expander_create(const Sheaf__JobHeader *header, struct error *error);

/* Accepts NULL. */
void result_expander_free(struct result_expander *expander);

const struct job_plan *result_expander_plan(const struct result_expander *expander);

/* The whole result. It borrows from both arguments, and from the expander until the next call. */
Sheaf__Result result_expander_expand(struct result_expander *expander, const Sheaf__Row *row,
                                     const Sheaf__Result *result);

/* The result without its input. It borrows from its argument. */
Sheaf__Result result_expander_strip(const Sheaf__Result *result);

/* The result with a provenance, which is empty if no worker computed it, or without one. */
Sheaf__Result result_expander_set_provenance(const Sheaf__Result *result, bool is_wanted);
