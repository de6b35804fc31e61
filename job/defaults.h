/* The settings that hold where a job and its row name none.
 *
 * The table of settings gives each a baseline, which never changes. The defaults that depart from
 * it depend on the model and on the kind of item. A job's seal stores them when it begins. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "decoding/settings/settings.h"
#include "job/models/models.h"
#include "job/spec.h"
#include "sheaf.pb-c.h"
#include "text/chat/turns.h"

/* This release's defaults, without those that come from the model. Free them with the seal. */
Sheaf__Defaults *defaults_create(void);

/* Adds the model's sampling and its tokens. `*closes_turn` says whether one of the end tokens that
 * the model declares closes the assistant's turn or opens the next. */
bool defaults_add_model(Sheaf__Defaults *defaults, const struct job_models *models,
                        const struct chat_turns *turns, bool *closes_turn, struct error *error);

/* Drops the model's sampling if any point of the job names a temperature, a filter or a search. */
void defaults_yield_to_job(Sheaf__Defaults *defaults, const struct job_spec *spec);

/* Gives `settings` the defaults for what they do not name. `defaults` may be NULL. If `sources` is
 * not NULL, that object gains each such setting's name, with a phrase for where it came from. */
bool defaults_apply(const Sheaf__Defaults *defaults, bool is_conversation,
                    struct settings *settings, json_t *sources, struct error *error);
