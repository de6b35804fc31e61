/* Which of a seal's models has which role: target, amateur or draft.
 *
 * The target's setting names an adapter. The others' name a model, or an adapter, which then stands
 * for the job's model with that adapter.
 *
 * A seal holds each of them once, by its contents, however many names and roles it has. Beside each
 * it lists the names by which the job and its rows call it. The two lists are apart because a
 * relative name starts from the job file in one and from the prompt file in the other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "decoding/lane.h"
#include "decoding/settings/settings.h"
#include "job/models/sealed_model.h"
#include "model/backend/pass.h"
#include "sheaf.pb-c.h"

/* The setting that names the weights of a role. */
const char *model_roles_setting(enum lane_model role);
bool model_roles_is_setting(const char *setting);

/* The name that a value gives such a setting. NULL for other settings, and for no name. */
const char *model_roles_location(const char *setting, const json_t *value);

/* That setting's value; NULL when there is none. */
const char *model_roles_name(const struct settings *settings, enum lane_model role);

/* A model as a setting names it. */
struct model_mention {
    const char *name;
    bool is_in_row;
};

struct model_choice {
    size_t model; /* its position in the seal */
    adapter_id adapter;
};

/* False when the seal lacks that name. */
bool model_roles_find(const Sheaf__Seal *seal, struct model_mention mention,
                      struct model_choice *out);

/* The model or adapter of that name, or NULL. The seal and the name may each be NULL. */
const Sheaf__SealedModel *model_roles_sealed(const Sheaf__Seal *seal, struct model_mention mention);

/* Turns a whole job's context into that for one of its variants, whose `chat` need not be decided.
 * A variant that the earlier job lacked is new, though its model stays at any commit it had. */
struct role_context model_roles_for_variant(const struct role_context *job, Sheaf__Seal *variant,
                                            const char *model, bool leaves_chat_open);

/* Opens and checks the model at `location`, a folder or a hub name, and makes it the first. */
bool model_roles_target(const struct role_context *context, const char *location,
                        struct error *error);

/* After that has failed with `error`: whether it did because `location` is an adapter. */
bool model_roles_was_adapter(const struct role_context *context, const char *location,
                             const struct error *error);

/* Adds what a role's setting names. A model must have the target's tokenizer. It may take the seal
 * past JOB_MAX_MODELS or JOB_MAX_ADAPTERS, which model_roles_check_count refuses. */
bool model_roles_add(const struct role_context *context, enum lane_model role,
                     struct model_mention mention, const char *location, struct error *error);

bool model_roles_check_count(const Sheaf__Seal *seal, struct error *error);

/* How results show a name: an absolute path is cut to its last part, so that they are the same
 * wherever the job lies. It points into `name`. */
const char *model_roles_label(const char *name);
