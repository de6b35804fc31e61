/* Results travel and are stored without what went in, which their row and point already hold. A
 * joiner puts it back. Not thread-safe. */
#pragma once

#include "base/error.h"
#include "job/plan.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

struct joiner;

/* `header` must outlive it. */
struct joiner *joiner_create(const Sheaf__JobHeader *header, struct error *error);

/* Accepts NULL. */
void joiner_free(struct joiner *joiner);

const struct job_plan *joiner_plan(const struct joiner *joiner);

/* The whole result. It borrows from both arguments, and from the joiner until the next call. */
Sheaf__Result joiner_join(struct joiner *joiner, const Sheaf__Row *row,
                          const Sheaf__Result *result);

/* The result without what went in. It borrows from its argument. */
Sheaf__Result joiner_strip(const Sheaf__Result *result);
