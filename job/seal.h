/* Making a job's header: all that its results depend on, fixed before any work. */
#pragma once

#include "base/error.h"
#include "job/models/model_roots.h"
#include "job/spec.h"
#include "model/files/hub.h"
#include "sheaf.pb-c.h"

enum {
    /* Of the header, rows and results; see docs/reference/formats.md. */
    JOB_FORMAT_VERSION = 2,
    /* Rises with every change, in any layer, that alters a bit of any result. */
    JOB_NUMERICS_VERSION = 1,
};

/* Opens the job's models, downloading them if need be, and checks them and the settings against
 * each other. `spec` has passed job_spec_check; `options` may be NULL.
 *
 * The header has a new random job id. It lacks the totals, and what the seal says of rows: their
 * count, their hash and the models that they name.
 * Every part of it comes from malloc: free it with sheaf__job_header__free_unpacked(header, NULL).
 */
Sheaf__JobHeader *job_seal(const struct job_spec *spec, const struct hub_options *options,
                           struct error *error);

/* As job_seal, for a job that began with the seal `earlier`, which may be NULL. A hub model of the
 * same name stays at its commit there, wherever its branch points now, and the job keeps its
 * defaults and its format version. */
Sheaf__JobHeader *job_seal_again(const struct job_spec *spec, const Sheaf__Seal *earlier,
                                 const struct hub_options *options, struct error *error);

/* As job_seal, for someone else's job: it opens no model folder outside `roots`. */
Sheaf__JobHeader *job_seal_within(const struct job_spec *spec, const struct model_roots *roots,
                                  struct error *error);

/* ERROR_BAD_INPUT, naming both versions, for a header of a newer format. */
bool job_check_format(const Sheaf__JobHeader *header, struct error *error);
