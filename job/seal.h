/* Making a job's header: all that its results depend on, fixed before any work. */
#pragma once

#include "base/error.h"
#include "job/models/model_roles.h"
#include "job/spec.h"
#include "sheaf.pb-c.h"

/* Opens the job's models, downloading them if need be, and checks them and the settings against
 * each other. `spec` has passed job_spec_check. `context` may be NULL, and its `seal` is ignored.
 * A job that resumes an `earlier` seal keeps the defaults, and the versions of format and numerics,
 * that it began with.
 *
 * The header has a new random job id. It lacks the totals, and the count, hash and models of the
 * rows. Free it with sheaf__job_header__free_unpacked(header, NULL). */
Sheaf__JobHeader *job_seal(const struct job_spec *spec, const struct role_context *context,
                           struct error *error);
