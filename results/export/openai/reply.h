/* The answer to one request to OpenAI's API, gathered from the results of its rows under one point.
 * It needs no file or store. A body is raw JSON: a file of lines also needs json_append_for_output.
 */
#pragma once

#include "base/hash.h"
#include "results/export/openai/shape.h"

/* Set the first three, and zero the rest. */
struct openai_reply {
    struct hash_text id;
    uint64_t created;  /* in seconds since 1970 */
    const char *model; /* what the client called it; NULL for the job's name for it */

    const struct reply_shape *shape;
    uint64_t result_count;
    uint64_t counted_row; /* the last whose prompt is in `usage` */
    struct reply_usage usage;
    struct buffer start;   /* of the body, up to its last choice so far */
    struct buffer failure; /* the body of the first error; empty while there is none */
};

/* Takes whole results in the order of row and sample. `samples` is how many the row has, which only
 * matters for a request with several prompts. */
void openai_reply_add(struct openai_reply *reply, const Sheaf__Seal *seal, const Sheaf__Row *row,
                      const Sheaf__Result *result, uint64_t samples);

/* After one result or more: the HTTP status, and the body on one line. */
int openai_reply_status(const struct openai_reply *reply);
void openai_reply_append_body(struct buffer *out, const struct openai_reply *reply);

void openai_reply_free(struct openai_reply *reply);

/* The body of any refusal. */
void openai_append_error(struct buffer *out, const char *code, const char *message);
