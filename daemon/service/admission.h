/* Turning a submission into a job. The daemon seals the job itself, with the code of `sheaf run`,
 * so a client states no header and is refused in the same words. The calls may take minutes.
 *
 * A job's id is a hash of its points, models, rows, tag and owner. So an owner's same submission is
 * the same job, however often and from wherever it comes, until a model's files change. */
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
    const char *plugin_folder;      /* NULL allows no plug-ins */
    const atomic_bool *is_stopping; /* makes it give up, and keep the upload */

    const struct caller *caller;
    const Sheaf__Submission *submission; /* has passed upload_name */
    struct hash upload;
    const char *updated_folder;      /* of the job that it updates, or NULL */
    const struct queue_entry *entry; /* its owner, priorities and workers' tags are taken */
    size_t worker_count;             /* that the daemon has */
};

/* Checks all but the rows, and downloads the models. The header is the caller's to free. */
Sheaf__JobHeader *admission_check(const struct admission *admission, struct error *error);

struct admitted {
    struct hash id;
    bool was_healed;

    /* Both are the caller's to free. The second is NULL unless a new job has updated another. */
    Sheaf__JobHeader *header;
    char *update_summary;
};

/* Makes the job from a complete upload, or heals the state folder's damaged copy of it, and then
 * removes the upload. Nothing may write to an updated job meanwhile. */
bool admission_admit(const struct admission *admission, struct admitted *out, struct error *error);
