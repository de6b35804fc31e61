/* Where a rendered conversation leaves a reasoning model: before, inside or after its thinking. */
#pragma once

#include "job/models/models.h"
#include "job/render/conversation.h"

enum reply_start {
    REPLY_ANSWERS, /* all that the model writes is its answer */
    REPLY_MAY_THINK,
    REPLY_IS_THINKING,
};

/* `conversation` is NULL for a raw prompt, whose output is never divided. */
enum reply_start reply_start_find(const struct job_models *models,
                                  const struct conversation *conversation,
                                  const struct token_list *prompt);
