/* How a chat template's model marks its thinking, and which of the template's variables steer it.
 * Found in a table of known markers, and by rendering small conversations. */
#pragma once

#include "text/chat/chat_template.h"
#include "text/tokenizer/tokenizer.h"

/* A reply is `lead`, `open`, the thinking, `before_close`, `close`, `after_close`, `answer_open`
 * and the answer. Zeroed, it is of a model that does not think. */
struct thinking_format {
    const char *open; /* NULL if no markers are known */
    const char *close;
    const char *answer_open; /* or NULL */

    /* White space, where there are markers. */
    char *lead;
    char *before_close;
    char *after_close;

    const char *switch_variable; /* the one that turns thinking on and off, or NULL */
    const char *const *efforts;  /* what reasoning_effort takes, lowest first, up to a NULL */
    bool reads_budget;           /* it has the variable thinking_budget */
};

/* `template` may be NULL. */
struct thinking_format thinking_format_find(const struct chat_template *template,
                                            const struct tokenizer *tokenizer);

void thinking_format_free(struct thinking_format *format);
