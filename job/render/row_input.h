/* A row's texts, as they are to be encoded: in which conversation, and which parts are data. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "decoding/settings/settings.h"
#include "job/models/models.h"
#include "job/render/framed_text.h"
#include "row.pb-c.h"

/* Zero-initialise it. It points into itself, the row and the settings. */
struct row_input {
    struct framed_text prompt;   /* empty for a row of token ids */
    struct framed_text negative; /* empty without guidance, or without a negative prompt */
    struct buffer continuation;  /* its text, escaped */
    bool options_take_space;     /* as in struct rendered_prompt */

    struct conversation conversation;
    struct buffer prompt_mask;
    struct buffer negative_mask;
};

/* Whether a row that is not a conversation gives the space that ends its prompt to the options of a
 * choice, provided that none of them starts with one. */
bool row_input_gives_space(const Sheaf__Seal *seal, const char *prompt, size_t size);

/* False too when there are no options. */
bool row_input_options_lack_space(const struct text_list *options);

/* Free `out` whether or not this succeeds. */
bool row_input_read(const struct job_models *models, const Sheaf__Row *row,
                    const struct settings *settings, struct row_input *out, struct error *error);

void row_input_free(struct row_input *input);
