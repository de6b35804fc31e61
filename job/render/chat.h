/* Whether a job's prompts are a user's messages, and what it adds to conversations: the part of its
 * seal that is about chat. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/models/models.h"
#include "job/spec.h"
#include "sheaf.pb-c.h"
#include "text/chat/turns.h"

/* What the job's own keys say. It is freed with the seal. */
Sheaf__Chat *job_chat_create(const struct job_spec *spec);

/* What is known of the model when a job is sealed. */
struct chat_evidence {
    const struct job_models *models;
    const struct chat_turns *turns;
    bool end_token_closes_turn;
};

/* For a job that says neither yes nor no to chat: decides by the model, or as the job did when it
 * began with the seal `earlier`. */
void job_chat_decide(Sheaf__Chat *chat, const struct chat_evidence *evidence);
void job_chat_keep_decision(Sheaf__Chat *chat, const Sheaf__Seal *earlier);

/* Refuses keys that need a template if there is no usable one, and those that it would ignore. */
bool job_chat_check(const struct job_spec *spec, const struct chat_evidence *evidence,
                    struct error *error);

/* The first thing about chat in which two seals differ, as a phrase; NULL if there is none. */
const char *job_chat_change(const Sheaf__Seal *was, const Sheaf__Seal *now);

/* Two parts of that: what only conversations depend on, and what every prompt does. */
const char *job_chat_template_change(const Sheaf__Seal *was, const Sheaf__Seal *now);
const char *job_chat_tokens_change(const Sheaf__Seal *was, const Sheaf__Seal *now);
