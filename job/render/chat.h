/* What a job says of chat: the keys `chat`, `system` and `chat_template_kwargs`, and their place in
 * its seal. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/models.h"
#include "job/spec.h"
#include "sheaf.pb-c.h"

/* Adds them to the seal, from malloc. It refuses a job that has any of them if its model has no
 * usable template. */
bool job_chat_seal(const struct job_spec *spec, const struct job_models *models, Sheaf__Seal *seal,
                   struct error *error);

/* The first thing about chat in which two seals differ, as a phrase; NULL if there is none. */
const char *job_chat_change(const Sheaf__Seal *was, const Sheaf__Seal *now);
