/* A format of prompt files is one file here, one descriptor, and one row in registry.c. */
#pragma once

#include "job/prompts/prompt_stream.h"
#include "job/prompts/row_draft.h"

struct prompt_format {
    const char *name;            /* for --prompts-format, and also its files' extension */
    bool has_no_extension;       /* only --prompts-format chooses it */
    const char *other_extension; /* or NULL */
    bool is_binary;              /* it is neither decompressed nor recoded */

    /* Returns the format's own state, or NULL on failure. The stream outlives it. */
    void *(*open)(struct prompt_stream *stream, struct error *error);

    /* Begins the draft and gives it the next row's fields, or clears `*found` at the end. A bad row
     * fails the draft; false means that the file as a whole is unreadable. */
    bool (*next)(void *state, struct row_draft *draft, bool *found, struct error *error);

    void (*close)(void *state);
};
