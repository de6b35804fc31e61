/* Turning a row into the tokens that the model reads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/tokens.h"
#include "decoding/settings/settings.h"
#include "job/models/models.h"
#include "job/render/reply_start.h"
#include "row.pb-c.h"

/* Zero-initialise it, and free it whether or not rendering succeeds. */
struct rendered_prompt {
    struct token_list tokens;
    struct token_list negative;     /* empty without guidance, or without a negative prompt */
    struct token_list continuation; /* of a row that is scored */
    size_t truncated_tokens;        /* how many `truncate_prompt` cut from the prompt */
    bool options_take_space; /* the prompt's final space was moved to each option of a choice */
    enum reply_start reply_start;
};

void rendered_prompt_free(struct rendered_prompt *prompt);

/* A job has one tokenizer and one template, so this refuses an adapter that has others, unless the
 * job says so. `row` may be NULL. The two functions below include this check. */
bool render_check_adapter(const Sheaf__Seal *seal, const Sheaf__Row *row,
                          const struct settings *settings, struct error *error);

/* Refuses settings with which this model could run no row, such as a stop id that it lacks. */
bool render_check_settings(const struct job_models *models, const struct settings *settings,
                           struct error *error);

/* Gives at least one token, and leaves room in the context for the continuation or, unless
 * max_tokens is 0, for at least one more. `settings` are those of job_plan_settings; they are
 * checked against the model here. A failure belongs to the row's items alone, and names its line.
 * Thread-safe. */
bool render_row(const struct job_models *models, const Sheaf__Row *row,
                const struct settings *settings, struct rendered_prompt *out, struct error *error);
