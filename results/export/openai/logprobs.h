/* A result's tokens and their log-probabilities, in the forms that several endpoints share. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "sheaf.pb-c.h"

struct scored_token {
    int32_t id;
    const ProtobufCBinaryData *text; /* only a request's results hold it; NULL for others */
    float logprob;
};

/* A place in the prompt or the output: its token, and the likeliest ones there. */
struct scored_place {
    struct scored_token token;
    const Sheaf__Alternatives *top; /* never NULL, but it may be empty */
};

/* For a position below n_token_logprobs, and for one below n_prompt_logprobs. */
struct scored_place logprobs_of_output(const Sheaf__Result *result, size_t position);
struct scored_place logprobs_of_prompt(const Sheaf__Result *result, size_t position);

struct scored_token logprobs_alternative(struct scored_place place, size_t rank);

/* Appends a JSON string. */
void logprobs_append_name(struct buffer *out, struct scored_token token);

/* Puts the list of objects that chats and responses have for the answer, which follows any
 * reasoning. */
void logprobs_put_answer(struct buffer *out, const char *key, const Sheaf__Result *result);

/* Puts vLLM's `prompt_logprobs`: null for the first token, and then objects by token id. */
void logprobs_put_prompt(struct buffer *out, const Sheaf__Result *result);
