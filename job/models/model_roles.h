/* Which of a seal's models has which role: target, amateur or draft.
 *
 * A seal holds each model once, by its contents, however many names and roles it has. Beside each
 * it lists the names by which the job and its rows call it. The two lists are apart because a
 * relative name starts from the job file in one and from the prompt file in the other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "decoding/lane.h"
#include "decoding/settings/settings.h"
#include "job/models/model_roots.h"
#include "model/files/hub.h"
#include "sheaf.pb-c.h"

enum {
    /* The position in a seal of the model that generates. */
    JOB_TARGET_MODEL = 0,
    /* Every worker loads all of them. */
    JOB_MAX_MODELS = 8,
};

/* The setting that names the model of a role; NULL for LANE_TARGET. */
const char *model_roles_setting(enum lane_model role);
bool model_roles_is_setting(const char *setting);

/* That setting's value; NULL when there is none. */
const char *model_roles_name(const struct settings *settings, enum lane_model role);

/* A model as a setting names it. */
struct model_mention {
    const char *name;
    bool is_in_row;
};

/* Its position in the seal; false when the seal lacks that name. */
bool model_roles_find(const Sheaf__Seal *seal, struct model_mention mention, size_t *out);

/* That model itself, or NULL. The seal and the name may each be NULL. */
const Sheaf__SealedModel *model_roles_sealed(const Sheaf__Seal *seal, struct model_mention mention);

/* The seal to which models are being added, and where they may come from. */
struct role_context {
    Sheaf__Seal *seal; /* with its numerics class */

    /* The seal that the job began with, or NULL. A hub model stays at its commit there. */
    const Sheaf__Seal *earlier;
    const struct hub_options *hub;   /* may be NULL */
    const struct model_roots *roots; /* NULL allows every folder */
};

/* Opens and checks the model at `location`, a folder or a hub name, and makes it the first. */
bool model_roles_target(const struct role_context *context, const char *location,
                        struct error *error);

/* The same for another model, which must have the target's tokenizer. It may take the seal past
 * JOB_MAX_MODELS, which model_roles_check_count refuses. */
bool model_roles_add(const struct role_context *context, struct model_mention mention,
                     const char *location, struct error *error);

bool model_roles_check_count(const Sheaf__Seal *seal, struct error *error);

/* How results show a name: an absolute path is cut to its last part, so that they are the same
 * wherever the job lies. It points into `name`. */
const char *model_roles_label(const char *name);
