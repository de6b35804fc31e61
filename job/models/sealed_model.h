/* A seal's entry for a model or an adapter. */
#pragma once

#include "base/hash.h"
#include "job/models/model_roots.h"
#include "model/backend/pass.h"
#include "model/files/hub_options.h"
#include "sheaf.pb-c.h"

enum {
    /* The position in a seal of the model that generates, to which every adapter is applied. */
    JOB_TARGET_MODEL = 0,
    /* That of an adapter that the whole job has, among the adapters. */
    JOB_OWN_ADAPTER = 0,

    /* Every worker loads all of them. */
    JOB_MAX_MODELS = 8,
    JOB_MAX_ADAPTERS = MAX_ADAPTERS,
};

/* The seal to which models are being added, and where they may come from. */
struct role_context {
    Sheaf__Seal *seal; /* with its numerics class */

    /* The seal that the job began with, or NULL. A hub model stays at its commit there. */
    const Sheaf__Seal *earlier;
    bool is_update; /* the job replaces that one, and takes from it only where its models are */

    /* While a job's variants are sealed: those so far, whose models need no second look. */
    const Sheaf__Seal *sealed_so_far;

    const struct hub_options *hub;   /* may be NULL */
    const struct model_roots *roots; /* NULL allows every folder */
};

/* The seal with which the job must stay consistent, or NULL. */
static inline const Sheaf__Seal *role_context_resumed(const struct role_context *context)
{
    return context->is_update ? NULL : context->earlier;
}

/* `commit` may be NULL. */
Sheaf__SealedModel *sealed_model_create(const char *name, const char *commit,
                                        struct hash fingerprint);

/* The entry with that name, or NULL. */
const Sheaf__SealedModel *sealed_model_find(Sheaf__SealedModel *const *entries, size_t count,
                                            const char *name);

/* What the job's `model` names: the target, or an adapter of it. */
const Sheaf__SealedModel *sealed_model_of_job(const Sheaf__Seal *seal);

/* That of the adapter whose tokenizer and chat template the job has; empty if there is none. */
const char *sealed_model_followed_fingerprint(const Sheaf__Seal *seal);

/* The options, which may be NULL, held to the commit of an entry, which may be NULL too. */
struct hub_options sealed_model_pin(const Sheaf__SealedModel *entry,
                                    const struct hub_options *options);
