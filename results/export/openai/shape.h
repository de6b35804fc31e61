/* How an endpoint of OpenAI's API answers: one file here, one descriptor, and one row in reply.c.
 * Its calls write as those of fields.h do, into an object or an array that is open. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

/* A result that has text, and its place in a reply. */
struct reply_choice {
    const Sheaf__Row *row;
    const Sheaf__Result *result;
    uint64_t index;
    const char *reply_id; /* without a prefix */
};

struct reply_usage {
    uint64_t prompt_tokens;
    uint64_t completion_tokens;
    uint64_t reasoning_tokens; /* which are among the completion's */
};

struct reply_shape {
    const char *url;
    const char *object;
    const char *id_prefix;
    const char *time_key;
    const char *choices_key;

    /* Optional: further members of the body, which follow from its first choice. */
    void (*put_members)(struct buffer *out, const struct reply_choice *first);

    void (*add_choice)(struct buffer *out, const struct reply_choice *choice);
    void (*put_usage)(struct buffer *out, struct reply_usage usage);
};

extern const struct reply_shape reply_shape_completion;
extern const struct reply_shape reply_shape_chat;
extern const struct reply_shape reply_shape_response;

static inline bool reply_choice_is_cut(const struct reply_choice *choice)
{
    return choice->result->finish_reason != SHEAF__RESULT__FINISH_REASON__FINISH_STOP;
}
