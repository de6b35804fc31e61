/* The settings tools and tool_choice, as variables of the chat template. */
#pragma once

#include "decoding/settings/settings.h"
#include "job/models/models.h"
#include "job/render/conversation.h"

/* ERROR_BAD_SETTING if the settings have tools that the job's model cannot use. */
bool row_tools_check_model(const struct job_models *models, const struct settings *settings,
                           struct error *error);

/* Checks that too, and gives the row's conversation the variables. That is NULL for a raw prompt,
 * which can have no tools. */
bool row_tools_apply(const struct job_models *models, const struct settings *settings,
                     struct conversation *conversation, struct error *error);
