/* Turning a submission into a job. The daemon seals the job itself, with the code of `sheaf run`,
 * so a client states no header and is refused in the same words. The calls may take minutes.
 *
 * A job's id is a hash of its points, models, rows and tag. So the same submission is the same job,
 * however often and from wherever it comes, until a model's files change. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/hash.h"
#include "daemon/service/state.h"
#include "job/models/model_roots.h"
#include "service.pb-c.h"

struct admission {
    const struct state *state;
    const struct model_roots *roots;
    const atomic_bool *is_stopping; /* makes it give up, and keep the upload */

    const Sheaf__Submission *submission; /* has passed upload_name */
    struct hash upload;
    int priority;
    size_t worker_count; /* that the daemon has */
};

/* Checks all but the rows, and downloads the models. */
bool admission_check(const struct admission *admission, struct error *error);

/* Makes the job from a complete upload, or heals the state folder's damaged copy of it, and then
 * removes the upload. `*header` becomes the job's, for the caller to free. */
bool admission_admit(const struct admission *admission, struct hash *id, Sheaf__JobHeader **header,
                     bool *was_healed, struct error *error);
