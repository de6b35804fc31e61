/* The settings reasoning_effort and thinking_budget, as variables of the chat template. */
#pragma once

#include "decoding/settings/settings.h"
#include "job/render/conversation.h"

/* ERROR_BAD_SETTING if the job's model cannot honour them. */
bool effort_check(const Sheaf__Seal *seal, const struct settings *settings, struct error *error);

/* Gives a row's conversation the variables. It is ERROR_BAD_SETTING if it has other values for
 * them, or if the settings need a conversation and this is NULL. */
bool effort_apply(const Sheaf__Seal *seal, const struct settings *settings,
                  struct conversation *conversation, struct error *error);
